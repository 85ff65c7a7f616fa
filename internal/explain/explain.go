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

// A Job can have thousands of pods. The agents of mostNodes are asked, and a topic gets mostNotes.
const mostNodes, mostNotes = 5, 5

// telling leaves out the Events that every pod has. Those of other pods are read too: one may stand for its neighbours.
const telling = "reason!=Scheduled,reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started,reason!=SuccessfulCreate,reason!=Completed"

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
type Topic string

// The topics.
const (
	State   Topic = "state"
	Class   Topic = "class"
	Mistake Topic = "mistake"
	Pending Topic = "pending"
	Slow    Topic = "slow"
	Killed  Topic = "killed"
	Evicted Topic = "evicted"
	Failed  Topic = "failed"
	Live    Topic = "live"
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

// inquiry is all that could be read, and the notes so far.
type inquiry struct {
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
	q := &inquiry{Options: options}
	found, err := q.readSubject(ctx)
	if err != nil {
		return nil, err
	}
	if q.events, err = audit.ReadEvents(ctx, q.API, q.Namespace, telling); err != nil {
		q.noEvents = true
		q.add("", Unread, "without the namespace's Events, nothing is known of shortages, kills and evictions: "+err.Error(), "ask for the right to list events")
	}
	q.readOptIn(ctx)
	if gone := q.explainGone(ctx); !found && !gone {
		return nil, fmt.Errorf("%v in namespace %s %w: check the name, and -n. Events last an hour", q.Subject, q.Namespace, ErrUnknown)
	} else if !found {
		q.add("", State, q.Subject.String()+" is gone", "")
	}
	q.readNodes(ctx)
	q.askAgents(ctx)
	q.explainOwners(ctx)
	for i := range q.pods {
		q.explainPod(&q.pods[i])
	}
	return q.sorted(), nil
}

// add folds the pods that have the same note.
func (q *inquiry) add(pod string, topic Topic, detail, fix string) {
	i := slices.IndexFunc(q.notes, func(n Note) bool { return n.Topic == topic && n.Detail == detail && n.Fix == fix })
	if i < 0 {
		i, q.notes = len(q.notes), append(q.notes, Note{Topic: topic, Detail: detail, Fix: fix})
	}
	if pod != "" && !slices.Contains(q.notes[i].Pods, pod) {
		q.notes[i].Pods = append(q.notes[i].Pods, pod)
	}
}

func (q *inquiry) sorted() (notes []Note) {
	for _, topic := range topics {
		some := slices.DeleteFunc(slices.Clone(q.notes), func(n Note) bool { return n.Topic != topic })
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
func (q *inquiry) askAgents(ctx context.Context) {
	q.statuses = map[string]*stats.Status{}
	for _, pod := range q.pods {
		node := pod.Spec.NodeName
		if _, asked := q.statuses[node]; asked || node == "" || audit.Finished(&pod) || len(q.statuses) == mostNodes {
			continue
		}
		status, err := q.Ask(ctx, node)
		if q.statuses[node] = status; apierrors.IsForbidden(err) {
			return
		} else if err != nil {
			q.add("", Unread, "the agent of "+node+" gives no figures: "+err.Error(), "run `gleaner doctor`")
		}
	}
}

// explainOwners looks for the class label on all that is above the pods.
func (q *inquiry) explainOwners(ctx context.Context) {
	owners := []podtracker.Owner{{Kind: q.Subject.Kind, Name: q.Subject.Name}}
	for i := range q.pods {
		owners = append(owners, q.rules().Describe(&q.pods[i]).Owner)
	}
	found, err := audit.Labels(ctx, q.API, q.Namespace, q.rules())
	if err != nil && !apierrors.IsForbidden(err) {
		q.add("", Unread, "cannot look for a misplaced label: "+err.Error(), "try again")
	}
	for _, m := range found {
		if m.About.Kind == "Namespace" || slices.ContainsFunc(owners, audit.Workload{Kind: m.About.Kind, Name: m.About.Name}.Owns) {
			q.add("", Mistake, m.Detail, m.Fix)
		}
	}
}

// rules has none if the config is unknown.
func (q *inquiry) rules() podtracker.Rules {
	if q.Config == nil {
		return podtracker.Rules{}
	}
	return q.Config.Rules
}
