package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/kube"
)

type deployment struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct {
		Template struct {
			Spec struct{ Containers []corev1.Container }
		}
	}
}

func (d *doctor) checkClusterAutoscaler(ctx context.Context, f *findings) {
	found := false
	err := kube.Each(ctx, d.api, "/apis/apps/v1/deployments", metav1.ListOptions{}, func(in deployment) bool {
		for _, c := range in.Spec.Template.Spec.Containers {
			if isClusterAutoscaler(c) {
				found = true
				name := "Cluster Autoscaler " + in.Metadata.Namespace + "/" + in.Metadata.Name
				d.judgeClusterAutoscaler(f, name, commandLineOf(c))
			}
		}
		return true
	})
	if err != nil {
		f.unread("list Deployments", err)
		return
	}
	if found || !d.offersOn() {
		return
	}
	// A provider that runs it on the control plane leaves only this in view.
	statusPath := kube.Path("v1", "kube-system", "configmaps/cluster-autoscaler-status")
	status, err := kube.Get[corev1.ConfigMap](ctx, d.api, statusPath)
	if err == nil && status.Name != "" {
		f.add(Skipped, "Cluster Autoscaler runs outside the cluster, so its flags cannot be read",
			"compare your provider's settings with docs/autoscalers.md")
	}
}

// isClusterAutoscaler goes by the image or the program, since names and labels are the installer's to choose.
func isClusterAutoscaler(c corev1.Container) bool {
	const name = "cluster-autoscaler"
	image := path.Base(imageName(c.Image))
	byImage := image == name || image == name+"-amd64" || image == name+"-arm64"
	return byImage || len(c.Command) > 0 && path.Base(c.Command[0]) == name
}

func (d *doctor) judgeClusterAutoscaler(f *findings, name string, flags commandLine) {
	const cutoffFlag = "expendable-pods-priority-cutoff"
	if cutoff, err := strconv.Atoi(flags.last(cutoffFlag)); err == nil && cutoff <= placedPriority && d.offersOn() {
		setting := fmt.Sprintf("--%s=%d", cutoffFlag, cutoff)
		f.add(Warning, name+" has "+setting+", so placed pods buy nodes and keep them",
			fmt.Sprintf("set it above %d, or leave it at its default of %d", placedPriority, autoscalersCutoff))
	}
	switch {
	case !flags.isOn("balance-similar-node-groups") || len(flags.values("balancing-label")) > 0:
	case d.offersOn():
		f.add(Warning, name+" does not balance zones: "+
			"it takes node groups for similar only if their batch resources are equal",
			"give it --balancing-label in place of any --balancing-ignore-label, "+
				"as deploy/examples/autoscalers/cluster-autoscaler.yaml does")
	case d.config.Cluster.NodeLabel && !slices.Contains(flags.values("balancing-ignore-label"), cluster.EnabledLabel):
		f.add(Warning, name+" does not balance zones while their nodes differ in the label "+cluster.EnabledLabel,
			"give it --balancing-ignore-label="+cluster.EnabledLabel)
	}
}

// commandLine holds the words of a container's command and arguments, also those inside a shell's script.
type commandLine []string

func commandLineOf(c corev1.Container) commandLine {
	text := strings.Join(slices.Concat(c.Command, c.Args), " ")
	for _, variable := range c.Env {
		text = strings.ReplaceAll(text, "$("+variable.Name+")", variable.Value)
	}
	return strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(text))
}

// values returns what each use of a flag gives it, be it after "=" or as the next word.
func (words commandLine) values(flag string) (values []string) {
	for i, word := range words {
		name, value, hasValue := strings.Cut(word, "=")
		if name != "--"+flag && name != "-"+flag {
			continue
		}
		if !hasValue && i+1 < len(words) {
			value = words[i+1]
		}
		values = append(values, value)
	}
	return values
}

// last returns the value that counts, or "".
func (words commandLine) last(flag string) string {
	values := words.values(flag)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// isOn is for a boolean flag, which needs no value.
func (words commandLine) isOn(flag string) bool {
	value, err := strconv.ParseBool(words.last(flag))
	return len(words.values(flag)) > 0 && (err != nil || value)
}
