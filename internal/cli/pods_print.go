package cli

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// shownPod is what `gleaner pods` says of a pod. Scripts read its JSON.
type shownPod struct {
	Namespace   string             `json:"namespace"`
	Name        string             `json:"name"`
	UID         types.UID          `json:"uid"`
	Node        string             `json:"node"`
	IP          string             `json:"ip"`
	IPs         []string           `json:"ips"`
	Ready       bool               `json:"ready"`
	Terminating bool               `json:"terminating"`
	QoS         corev1.PodQOSClass `json:"qosClass"`
	Class       podtracker.Class   `json:"class"`
	Rule        string             `json:"rule"`
}

type shownEvent struct {
	Event podtracker.EventType `json:"event"`
	Pod   shownPod             `json:"pod"`
}

func (p *podPrinter) show(o podtracker.Pod) shownPod {
	if p.rulesHidden && !o.ClassIsFixed() {
		o.Class, o.Rule = "unknown", "rules unreadable"
	}
	return shownPod{
		Namespace: o.Namespace, Name: o.Name, UID: o.UID, Node: o.Node, IP: o.IP, IPs: append([]string{}, o.IPs...),
		Ready: o.Ready, Terminating: o.Terminating, QoS: o.QoS, Class: o.Class, Rule: o.Rule,
	}
}

var podHeader = []string{"NAMESPACE", "NAME", "READY", "IP", "NODE", "QOS", "CLASS", "RULE"}

func (p shownPod) row() []string {
	ready := strconv.FormatBool(p.Ready)
	if p.Terminating {
		ready = "terminating"
	}
	return []string{p.Namespace, p.Name, ready, strings.Join(p.IPs, ","), p.Node, string(p.QoS), string(p.Class), p.Rule}
}

// podPrinter writes pods in one format. In a watch it leaves out a change that would not show.
type podPrinter struct {
	out         io.Writer
	format      string
	rulesHidden bool
	columns     podColumns
	shown       map[types.UID]shownPod
	hosts       *string
}

func (p *podPrinter) write(text string) error {
	_, err := io.WriteString(p.out, printable(text))
	return err
}

func (p *podPrinter) list(pods []podtracker.Pod) error {
	if p.format == "hosts" {
		return p.write(hostsFile(pods))
	}
	shown := []shownPod{}
	rows := [][]string{podHeader}
	for _, pod := range pods {
		shown = append(shown, p.show(pod))
		rows = append(rows, p.show(pod).row())
	}
	if p.format == "table" {
		return p.write(p.columns.format(rows...))
	}
	return writeJSON(p.out, shown, false)
}

func hostsFile(pods []podtracker.Pod) string {
	var text strings.Builder
	for _, pod := range pods {
		for _, ip := range pod.IPs {
			fmt.Fprintf(&text, "%s\t%s.%s %[2]s\n", ip, pod.Name, pod.Namespace)
		}
	}
	return text.String()
}

// fit sizes the columns of a watch for the pods that it starts with.
func (p *podPrinter) fit(pods []podtracker.Pod) {
	for _, pod := range pods {
		p.columns.widen(append([]string{string(podtracker.Updated)}, p.show(pod).row()...))
	}
}

// update writes a whole hosts file and an empty line, or else the events.
func (p *podPrinter) update(update podtracker.Update) error {
	if p.format == "hosts" {
		hosts := hostsFile(update.Members)
		if p.hosts != nil && hosts == *p.hosts {
			return nil
		}
		p.hosts = &hosts
		return p.write(hosts + "\n")
	}
	for _, event := range update.Events {
		if err := p.event(event); err != nil {
			return err
		}
	}
	return nil
}

func (p *podPrinter) event(event podtracker.Event) error {
	var rows [][]string
	if p.shown == nil {
		p.shown = map[types.UID]shownPod{}
		rows = append(rows, append([]string{"EVENT"}, podHeader...))
	}
	pod := p.show(event.Pod)
	switch {
	case event.Type == podtracker.Deleted:
		delete(p.shown, pod.UID)
	case reflect.DeepEqual(p.shown[pod.UID], pod):
		return nil
	default:
		p.shown[pod.UID] = pod
	}
	if p.format == "json" {
		return writeJSON(p.out, shownEvent{event.Type, pod}, true)
	}
	return p.write(p.columns.format(append(rows, append([]string{string(event.Type)}, pod.row()...))...))
}

// podColumns are the widths of a table whose rows may come one at a time. They only grow.
type podColumns []int

func (c *podColumns) widen(row []string) {
	for i, cell := range row {
		if i == len(*c) {
			*c = append(*c, 0)
		}
		(*c)[i] = max((*c)[i], len(cell))
	}
}

func (c *podColumns) format(rows ...[]string) string {
	for _, row := range rows {
		c.widen(row)
	}
	var text strings.Builder
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(&text, "%-*s  ", (*c)[i], cmp.Or(cell, "-"))
		}
		text.WriteString(row[last] + "\n")
	}
	return text.String()
}
