package audit

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
)

const (
	// The auditor rests for restRatio times as long as it worked, so a large cluster is read less often.
	restRatio = 100
	leastRest = time.Minute
	// The others ask whether it is their turn less and less often: 5,000 of them make 7 small requests a second.
	longestWait = 10 * time.Minute
	// mostAdvice is more than the Event budget has room for in a few hours.
	mostAdvice = 200
)

// Auditor looks for mistakes on behalf of all agents, if its pod is the first ready one by name. That takes
// no lease and so no write. While agents come and go, two may look, or none.
type Auditor struct {
	API            *kube.Reader
	Namespace, Pod string
	Config         func() *config.Config
	// Advise is handed all that is found, each time.
	Advise func([]cluster.Advice)
	Log    *slog.Logger

	// The rules are looked at once for each config: a selector for nightly jobs is no news every morning.
	judged   *config.Config
	ofConfig []string
	failing  bool
}

// Reads returns what the auditor lists, beyond the pods and namespaces that every agent may.
func Reads() []schema.GroupResource {
	reads := []schema.GroupResource{{Group: "scheduling.k8s.io", Resource: "priorityclasses"}}
	for _, k := range workloadKinds {
		reads = append(reads, schema.GroupResource{Group: path.Dir(k.groupVersion), Resource: k.resource()})
	}
	return reads
}

// Run looks until ctx ends.
func (a *Auditor) Run(ctx context.Context) {
	const jitter = 0.4
	fresh := wait.Backoff{Duration: leastRest, Factor: 2, Cap: longestWait, Steps: math.MaxInt}
	notItsTurn := fresh
	pause := time.Second
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, jitter)):
		}
		c := a.Config()
		if !c.Cluster.Events {
			pause = leastRest
			continue
		}
		began := time.Now()
		set, err := a.turn(ctx)
		if set.Name == "" {
			a.Advise(nil)
			pause = notItsTurn.Step()
		} else {
			err = a.look(ctx, c, set)
			notItsTurn = fresh
			pause = min(max(restRatio*time.Since(began), leastRest), longestWait)
		}
		if err != nil && !a.failing && ctx.Err() == nil {
			a.Log.Warn("cannot look for misplaced labels and unused rules; trying again later", "error", err)
		}
		a.failing = err != nil
	}
}

// turn returns the agents' DaemonSet if it is this agent's turn.
func (a *Auditor) turn(ctx context.Context) (set corev1.ObjectReference, err error) {
	type pod struct {
		Metadata metav1.ObjectMeta
		Status   struct{ Conditions []corev1.PodCondition }
	}
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	oneByOne := metav1.ListOptions{LabelSelector: kube.AgentLabel, Limit: 1}
	err = kube.Each(ctx, a.API, kube.Path("v1", a.Namespace, "pods"), oneByOne, func(p pod) bool {
		if p.Metadata.Name != a.Pod {
			acts := p.Metadata.DeletionTimestamp == nil && slices.ContainsFunc(p.Status.Conditions, isReady)
			return !acts
		}
		if owner := metav1.GetControllerOfNoCopy(&p.Metadata); owner != nil {
			set = corev1.ObjectReference{
				APIVersion: owner.APIVersion, Kind: owner.Kind,
				Namespace: a.Namespace, Name: owner.Name, UID: owner.UID,
			}
		}
		return false
	})
	return set, err
}

func (a *Auditor) look(ctx context.Context, c *config.Config, set corev1.ObjectReference) error {
	var rulesErr error
	if c != a.judged {
		var found []Mistake
		found, rulesErr = Rules(ctx, a.API, c)
		if rulesErr == nil {
			a.judged = c
		}
		a.ofConfig = slices.Clone(c.Warnings)
		for _, m := range found {
			a.ofConfig = append(a.ofConfig, m.Detail+": "+m.Fix)
		}
	}
	var advice []cluster.Advice
	if len(a.ofConfig) > 0 {
		message := strings.Join(a.ofConfig, "; ")
		advice = append(advice, cluster.Advice{About: set, Reason: "ConfigWarning", Message: message})
	}
	found, err := Labels(ctx, a.API, "", c.Rules)
	for _, m := range found[:min(len(found), mostAdvice)] {
		advice = append(advice, cluster.Advice{About: m.About, Reason: "LabelMisplaced", Message: m.Detail, Fix: m.Fix})
	}
	a.Advise(advice)
	return cmp.Or(rulesErr, err)
}
