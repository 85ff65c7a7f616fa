package explain

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

// explained serves YAML by the last part of the path, to an owner. "403" is a refusal.
func explained(t *testing.T, subject string, c *config.Config, objects map[string]string) string {
	refuse := func(context.Context, string) (*stats.Status, error) {
		return nil, apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	}
	return explainedWith(t, subject, Options{Config: c, Ask: refuse}, objects)
}

func explainedWith(t *testing.T, subject string, options Options, objects map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, found := objects[path.Base(r.URL.Path)]
		body, err := yaml.YAMLToJSON([]byte(text))
		switch {
		case err != nil:
			t.Error(err)
		case text == "403":
			w.WriteHeader(http.StatusForbidden)
		case !found && strings.HasSuffix(subject, path.Base(r.URL.Path)):
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = w.Write(body)
		}
	}))
	defer server.Close()
	options.Namespace = "data"
	options.API, _ = kube.NewReader(&rest.Config{Host: server.URL}, time.Minute)
	options.Subject, _ = ParseSubject(subject)
	notes, err := Run(t.Context(), options)
	return fmt.Sprint(notes, err)
}

func event(pod, source, reason, minute, more string) string {
	return fmt.Sprintf(`{involvedObject: {kind: Pod, name: %s, uid: %[1]s}, source: {component: %s, host: node},
  reason: %s, message: said-%[3]s, lastTimestamp: "2026-01-01T00:%s:00Z", %s},`, pod, source, reason, minute, more)
}

// told is the agent's Event about a condition. The reasons are made up, since only the annotations count.
func told(pod, reason string, topic Topic) string {
	const fields = `metadata: {annotations:
  {gleaner.dev/topic: %s, gleaner.dev/detail: detail-%s, gleaner.dev/fix: fix-%[2]s}}`
	return event(pod, "gleaner", reason, "02", fmt.Sprintf(fields, topic, reason))
}

func ended(pod, reason, minute string) string {
	return event(pod, "gleaner", "Over", minute, `metadata: {annotations: {gleaner.dev/ends: `+reason+`}}`)
}

func runningPod(meta, status string) string {
	return `{metadata: {namespace: data, name: p, uid: p, ` + meta + `}, spec: {nodeName: node},
  status: {phase: Running, ` + status + `}}`
}

const (
	be      = "labels: {hyperpilot.io/wclass: BE}"
	hp      = "labels: {hyperpilot.io/wclass: HP}"
	sigkill = "containerStatuses: [{name: main, lastState: {terminated: {exitCode: 137}}}]"
)

// story is what an owner can read of the pod p, which is gone if it is empty, and what the notes have and lack.
type story struct{ pod, events, has, no string }

func (s story) check(t *testing.T, name string, c *config.Config) {
	t.Helper()
	objects := map[string]string{"events": "items: [" + s.events + "]"}
	if s.pod != "" {
		objects["p"] = s.pod
	}
	if got := explained(t, "p", c, objects); !strings.Contains(got, s.has) || strings.Contains(got, s.no) {
		t.Errorf("%s: got %s, want %q and not %q", name, got, s.has, s.no)
	}
}

func TestAnOwnerLearnsTheClass(t *testing.T) {
	said := func(source, rule string) string {
		fields := `metadata: {annotations: {gleaner.dev/class: BE, gleaner.dev/rule: ` + rule + `}}`
		return event("p", source, "Any", "01", fields)
	}
	plain := runningPod("", "")
	daemon := runningPod("ownerReferences: [{kind: DaemonSet, controller: true}]", "")
	for name, s := range map[string]story{
		"no rules to go by":     {runningPod("", sigkill), "", "{class unknown", "kills no HP pod"},
		"a DaemonSet's pod":     {daemon, "", "{class HP", "unknown"},
		"the agent's word":      {plain, said("gleaner", "namespace"), "{class BE, by the operator's", "unknown"},
		"a label that has gone": {plain, said("gleaner", "label"), "{class unknown", "{class BE"},
		"a label that has come": {runningPod(hp, ""), said("gleaner", "namespace"), "{class HP", "{class BE"},
		"another's word":        {plain, said("other", "namespace"), "{class unknown", "said-Any"},
	} {
		s.check(t, name, nil)
	}
	story{plain, "", "HP, by default", "unknown"}.check(t, "the rules", new(config.Default()))
}

func TestAnOwnerLearnsOfConditions(t *testing.T) {
	pod := runningPod(be, "")
	slow, neighbour := told("p", "Jam", Slow), told("q", "Jam", Slow)
	forged := strings.Replace(slow, "component: gleaner", "component: other", 1)
	namesake := strings.Replace(told("p", "Full", Failed), "uid: p", "uid: earlier", 1)
	mistake := told("p", "Typo", Mistake)
	for name, s := range map[string]story{
		"a healthy pod":         {pod, "", "{state no Event says", "{slow"},
		"a slow pod":            {pod, slow, "ago: detail-Jam fix-Jam", "said-Jam"},
		"it was slow":           {pod, slow + ended("p", "Jam", "03"), "{state no Event says", "{slow"},
		"it is slow again":      {pod, slow + ended("p", "Jam", "01"), "detail-Jam", "no Event says"},
		"another cause is over": {pod, slow + ended("p", "Other", "03"), "detail-Jam", "no Event says"},
		"another's word":        {pod, forged, "no Event says", "Jam"},
		"a neighbour is slow":   {pod, neighbour, "but q on the same node had one", "no Event says"},
		"a neighbour was slow":  {pod, neighbour + ended("q", "Jam", "03"), "no Event says", "same node"},
		"its own Event counts":  {pod, neighbour + slow + ended("p", "Jam", "03"), "no Event says", "same node"},
		"an HP pod's neighbour": {runningPod(hp, ""), neighbour, "never slows an HP pod down", "{slow"},
		"any other topic":       {pod, told("p", "Loose", Live), "ago: detail-Loose", "{slow"},
		"a failure":             {pod, told("p", "Full", Failed), "detail-Full fix-Full", "{evicted"},
		"a namesake's failure":  {pod, namesake, "{state", "Full"},
		"a mistake":             {pod, mistake, "{mistake detail-Typo", "{slow"},
		"a mistake was mended":  {pod, mistake + ended("p", "Typo", "03"), "{state Running", "{mistake"},
	} {
		s.check(t, name, nil)
	}
	got := explained(t, "p", nil, map[string]string{"p": pod, "events": "403"})
	if !strings.Contains(got, "{unread without") || strings.Contains(got, "no Event says") {
		t.Errorf("without the Events: %s", got)
	}
}

func TestAnOwnerLearnsOfEnds(t *testing.T) {
	killed := runningPod(be, sigkill)
	ownedBy := func(kind string) string {
		return runningPod(be+", ownerReferences: [{kind: "+kind+", controller: true}]", sigkill)
	}
	const disrupted = `{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}`
	marked := func(reason string) string {
		return runningPod(be, sigkill+`, conditions: [`+disrupted+`,
  {type: gleaner.dev/Any, status: "True", reason: `+reason+`, message: kept-reason}]`)
	}
	drained := runningPod(be, sigkill+", conditions: ["+disrupted+"]")
	kill, eviction := told("p", "Shot", Killed), told("p", "Evicted", Evicted)
	probe := strings.Replace(event("p", "kubelet", "Killing", "01", ""), "said-", "probe-", 1)
	stopped := event("p", "kubelet", "Killing", "02", "")
	byKubelet := event("p", "kubelet", "Evicted", "01", "")
	for name, s := range map[string]story{
		"a kill without an Event":      {killed, "", "no Event says why", "by gleaner"},
		"a failed probe":               {killed, probe + stopped, "give the probe a long timeout", "no Event says why"},
		"the kubelet's eviction":       {"", byKubelet, "by kubelet: said-Evicted request what it uses", "label it HP"},
		"a kill that is told once":     {marked("Shot"), kill, "by gleaner: detail-Shot fix-Shot. A", "kept-reason"},
		"a kill whose Event expired":   {marked("Shot"), "", "{killed by gleaner: kept-reason", "{evicted"},
		"an eviction without an Event": {marked("Evicted"), "", "{evicted by gleaner: kept-reason", "{killed"},
		"a way to be spared":           {killed, eviction, "label it HP", "{killed"},
		"a drain":                      {drained, "", "{evicted EvictionBy", "{killed"},
		"a Job's pod is killed":        {ownedBy("Job"), kill, "let its Job retry exit code 137", "save its work"},
		"a Job's pod is evicted":       {ownedBy("Job"), eviction, "podFailurePolicy", "{killed"},
		"a Deployment's is killed":     {ownedBy("ReplicaSet"), kill, "Its controller starts it again", "Job"},
		"a Deployment's is evicted":    {ownedBy("ReplicaSet"), eviction, "fix-Evicted. Let its controller", "Job"},
		"a bare pod is evicted":        {killed, eviction, "nothing replaces a pod without", "Let its controller"},
		"a pod that is gone":           {"", eviction, "unless it had a controller", "request what it uses"},
	} {
		s.check(t, name, nil)
	}
}

func TestALiveAgentStandsInForItsEvents(t *testing.T) {
	p, q := stats.PodRef{Namespace: "data", Name: "p"}, stats.PodRef{Namespace: "data", Name: "q"}
	status := &stats.Status{AllPods: []stats.MeasuredPod{{Namespace: "data", Name: "p", Class: "BE", Rule: "label"}}}
	status.Conditions = []stats.Condition{{Pod: p, Topic: Mistake, Message: "live-typo"}}
	status.Parts = []stats.Report{{
		Conditions: []stats.Condition{
			{Pod: q, Topic: Slow, Message: "another-pod"}, {Pod: p, Topic: Failed, Reason: "Full", Message: "twice"},
		},
		Description: stats.Description{PodNotes: []stats.Condition{{Pod: p, Topic: Live, Message: "live-figures"}}},
	}}
	options := Options{Ask: func(context.Context, string) (*stats.Status, error) { return status, nil }}
	objects := map[string]string{
		"p": runningPod(be, ""), "events": "items: [" + told("p", "Jam", Slow) + told("p", "Full", Failed) + "]",
	}
	check := func(has, lacks []string) {
		t.Helper()
		got := explainedWith(t, "p", options, objects)
		for _, text := range slices.Concat(has, lacks) {
			if strings.Contains(got, text) != slices.Contains(has, text) {
				t.Errorf("got %s, want all of %q and none of %q", got, has, lacks)
			}
		}
	}
	check([]string{"{mistake live-typo", "{live live-figures", "detail-Full", "reports nothing that slows"},
		[]string{"{slow", "twice"})
	status.Parts[0].Conditions = []stats.Condition{{Pod: p, Topic: Slow, Message: "live-jam", Fix: "live-fix"}}
	check([]string{"{slow live-jam live-fix"}, []string{"detail-Jam", "reports nothing"})
}

func TestAJobWithManyPodsGetsAShortAnswer(t *testing.T) {
	var pods strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&pods, `{metadata: {name: j-%05d}, status: {phase: Failed,
  containerStatuses: [{name: main, state: {terminated: {exitCode: %d}}}]}},`, i, 1+i%100)
	}
	got := explained(t, "job/j", nil, map[string]string{
		"j": "spec: {selector: {}}", "pods": "items: [" + pods.String() + "]",
		"events": "items: [" + told("j-7-abcde", "Evicted", Evicted) + told("j-other-abcde", "Shot", Killed) + "]",
	})
	if strings.Count(got, "{failed") != mostNotes+1 || !strings.Contains(got, "and 95 more") ||
		!strings.Contains(got, "[j-7-abcde]") ||
		strings.Contains(got, "j-other") {
		t.Errorf("got %.2000s", got)
	}
}
