package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// A Job can have thousands of pods, so only a few agents are asked, and a topic gets only a few notes.
const (
	mostNodes = 5
	mostNotes = 5
)

// unusualEvents leaves out those that every pod has. Other pods' are read too, since one may stand for its neighbours.
const unusualEvents = "reason!=Scheduled,reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started," +
	"reason!=SuccessfulCreate,reason!=Completed"

// ErrUnknown is the error of a subject of which there is no trace.
var ErrUnknown = errors.New("does not exist, and no Event is about it")

// Options say what to explain.
type Options struct {
	API       *kube.Reader
	Namespace string
	Subject   Subject
	// Config is the agents', or nil if it cannot be read.
	Config *config.Config
	// Ask returns the full status of a node.
	Ask func(ctx context.Context, node string) (*stats.Status, error)
}

// Topic is the question that a note answers.
type Topic = stats.Topic

// The topics. An agent answers some of them.
const (
	State   Topic = "state"
	Class   Topic = "class"
	Mistake       = stats.TopicMistake
	Pending Topic = "pending"
	Slow          = stats.TopicSlow
	Killed        = stats.TopicKilled
	Evicted       = stats.TopicEvicted
	Failed        = stats.TopicFailed
	Live          = stats.TopicLive
	Unread  Topic = "unread"
)

var topics = []Topic{State, Class, Mistake, Pending, Slow, Killed, Evicted, Failed, Live, Unread}

// Note is one answer.
type Note struct {
	Topic  Topic  `json:"topic"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
	// Pods holds those that it is about.
	Pods []string `json:"pods,omitempty"`
}

// explainer holds all that could be read, and the notes so far.
type explainer struct {
	Options
	pods []corev1.Pod
	// template is nil unless the subject is a workload that exists.
	template  *corev1.PodTemplateSpec
	events    audit.Events
	noEvents  bool
	statuses  map[string]*stats.Status
	placement audit.Placement
	notes     []Note
}

// Run returns the notes in the order of their topics.
func Run(ctx context.Context, options Options) ([]Note, error) {
	x := &explainer{Options: options}
	found, err := x.readSubject(ctx)
	if err != nil {
		return nil, err
	}
	x.events, err = audit.ReadEvents(ctx, x.API, x.Namespace, unusualEvents)
	if err != nil {
		x.noEvents = true
		const unknown = "without the namespace's Events, nothing is known of shortages, kills and evictions: "
		x.add("", Unread, unknown+err.Error(), "ask for the right to list events")
	}
	x.readOptIn(ctx)
	remembered := x.explainGone(ctx)
	if !found && !remembered {
		const format = "%v in namespace %s %w: check the name, and -n. Events last an hour"
		return nil, fmt.Errorf(format, x.Subject, x.Namespace, ErrUnknown)
	}
	if !found {
		x.add("", State, x.Subject.String()+" is gone", "")
	}
	x.readNodes(ctx)
	x.askAgents(ctx)
	x.explainOwners(ctx)
	for i := range x.pods {
		x.explainPod(&x.pods[i])
	}
	return x.sorted(), nil
}

// add folds the pods that have the same note.
func (x *explainer) add(pod string, topic Topic, detail, fix string) {
	same := func(n Note) bool { return n.Topic == topic && n.Detail == detail && n.Fix == fix }
	i := slices.IndexFunc(x.notes, same)
	if i < 0 {
		i = len(x.notes)
		x.notes = append(x.notes, Note{Topic: topic, Detail: detail, Fix: fix})
	}
	if pod != "" && !slices.Contains(x.notes[i].Pods, pod) {
		x.notes[i].Pods = append(x.notes[i].Pods, pod)
	}
}

// has reports whether a pod has a note on a topic.
func (x *explainer) has(pod string, topic Topic) bool {
	return slices.ContainsFunc(x.notes, func(n Note) bool { return n.Topic == topic && slices.Contains(n.Pods, pod) })
}

func (x *explainer) sorted() (notes []Note) {
	for _, topic := range topics {
		some := slices.DeleteFunc(slices.Clone(x.notes), func(n Note) bool { return n.Topic != topic })
		if len(some) > mostNotes {
			more := Note{Topic: topic, Detail: fmt.Sprintf("and %d more", len(some)-mostNotes), Fix: "explain one pod"}
			for _, n := range some[mostNotes:] {
				more.Pods = append(more.Pods, n.Pods...)
			}
			some = append(some[:mostNotes], more)
		}
		notes = append(notes, some...)
	}
	return notes
}

// askAgents keeps quiet about a refusal, which is what an owner gets.
func (x *explainer) askAgents(ctx context.Context) {
	x.statuses = map[string]*stats.Status{}
	for _, pod := range x.pods {
		node := pod.Spec.NodeName
		_, asked := x.statuses[node]
		if asked || node == "" || audit.Finished(&pod) || len(x.statuses) == mostNodes {
			continue
		}
		status, err := x.Ask(ctx, node)
		x.statuses[node] = status
		if apierrors.IsForbidden(err) {
			return
		}
		if err != nil {
			x.add("", Unread, "the agent of "+node+" gives no figures: "+err.Error(), "run `gleaner doctor`")
		}
	}
}

// explainOwners looks for the class label on all that is above the pods.
func (x *explainer) explainOwners(ctx context.Context) {
	owners := []podtracker.Owner{{Kind: x.Subject.Kind, Name: x.Subject.Name}}
	for i := range x.pods {
		owners = append(owners, x.rules().Describe(&x.pods[i]).Owner)
	}
	found, err := audit.Labels(ctx, x.API, x.Namespace, x.rules())
	if err != nil && !apierrors.IsForbidden(err) {
		x.add("", Unread, "cannot look for a misplaced label: "+err.Error(), "try again")
	}
	for _, m := range found {
		labelled := audit.Workload{Kind: m.About.Kind, Name: m.About.Name}
		if labelled.Kind == "Namespace" || slices.ContainsFunc(owners, labelled.Owns) {
			x.add("", Mistake, m.Detail, m.Fix)
		}
	}
}

// rules has none if the config is unknown.
func (x *explainer) rules() podtracker.Rules {
	if x.Config == nil {
		return podtracker.Rules{}
	}
	return x.Config.Rules
}
