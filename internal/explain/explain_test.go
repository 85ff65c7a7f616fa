package explain

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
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
	options := Options{Namespace: "data", Config: c, Ask: func(context.Context, string) (*stats.Status, error) {
		return nil, apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	}}
	options.API, _ = kube.NewReader(&rest.Config{Host: server.URL}, time.Minute)
	options.Subject, _ = ParseSubject(subject)
	notes, err := Run(t.Context(), options)
	return fmt.Sprint(notes, err)
}

func event(pod, source, reason, minute, more string) string {
	return fmt.Sprintf(`{involvedObject: {kind: Pod, name: %s, uid: %[1]s}, source: {component: %s, host: node}, reason: %s, message: said-%[3]s,
  lastTimestamp: "2026-01-01T00:%s:00Z", %s},`, pod, source, reason, minute, more)
}

func TestWhatAnOwnerIsTold(t *testing.T) {
	pod := func(meta, status string) string {
		return `{metadata: {namespace: data, name: p, uid: p, ` + meta + `}, spec: {nodeName: node}, status: {phase: Running, ` + status + `}}`
	}
	said := func(rule string) string {
		return `metadata: {annotations: {gleaner.dev/class: BE, gleaner.dev/rule: ` + rule + `}}`
	}
	const sigkill, be, hp = `containerStatuses: [{name: main, lastState: {terminated: {exitCode: 137}}}]`, "labels: {hyperpilot.io/wclass: BE}", "labels: {hyperpilot.io/wclass: HP}"
	ended := func(reason string) string {
		return pod(be, sigkill+`, conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI},
  {type: gleaner.dev/KilledForMemory, status: "True", reason: `+reason+`, message: kept-reason}]`)
	}
	killEvent := event("p", "gleaner", "KilledForMemory", "01", "")
	defaults := config.Default()
	for name, c := range map[string]struct {
		config               *config.Config
		pod, events, has, no string
	}{
		"no rules to go by":     {nil, pod("", sigkill), "", "{class unknown", "kills no HP pod"},
		"the rules":             {&defaults, pod("", ""), "", "HP, by default", "unknown"},
		"a DaemonSet's pod":     {nil, pod("ownerReferences: [{kind: DaemonSet, controller: true}]", ""), "", "{class HP", "unknown"},
		"a label that has gone": {nil, pod("", ""), event("p", "gleaner", "Starved", "01", said("label")), "{class unknown", "{class BE"},
		"a label that has come": {nil, pod(hp, ""), event("p", "gleaner", "Starved", "01", said("namespace")), "{class HP", "{class BE"},
		"another's word":        {nil, pod("", ""), event("p", "other", "Starved", "01", said("namespace")), "{class unknown", "said-Starved"},

		"a neighbour is short":    {nil, pod(be, ""), event("q", "gleaner", "CPUShortage", "01", ""), "but q on the same node had one", "no Event says"},
		"a neighbour was short":   {nil, pod(be, ""), event("q", "gleaner", "CPUShortage", "01", "") + event("q", "gleaner", "CPUShortageEnded", "02", ""), "no Event says", "same node"},
		"a bound on a disk":       {nil, pod(be, ""), event("p", "gleaner", "DiskBounded", "01", ""), "said-DiskBounded", "same node"},
		"forks that fail":         {nil, pod(be, ""), event("p", "gleaner", "PIDsBounded", "01", ""), "said-PIDsBounded", "{evicted"},
		"a namesake's forks":      {nil, pod(be+`, creationTimestamp: "2026-01-02T00:00:00Z"`, ""), event("p", "gleaner", "PIDsBounded", "01", ""), "{state", "said-PIDsBounded"},
		"an HP pod's neighbour":   {nil, pod(hp, ""), event("q", "gleaner", "CPUShortage", "01", ""), "holds no HP pod back", "same node"},
		"an SLO that was mended":  {nil, pod("", ""), event("p", "gleaner", "SLOIgnored", "01", "") + event("p", "gleaner", "SLOMended", "02", ""), "{state Running", "{mistake"},
		"a kill without an Event": {nil, pod(be, sigkill), "", "no Event says why", "by gleaner"},
		"a failed probe":          {nil, pod(be, sigkill), strings.Replace(event("p", "kubelet", "Killing", "01", ""), "said-", "probe-", 1), "give the probe a long timeout", "no Event says why"},
		"the kubelet's eviction":  {nil, "", event("p", "kubelet", "Evicted", "01", ""), "by kubelet: said-Evicted request what it uses", "label it HP"},

		"the order of victims":         {nil, pod(be, sigkill), killEvent, "lowest priority, then by how far", "use less memory"},
		"a kill that is told once":     {nil, ended("KilledForMemory"), killEvent, "said-KilledForMemory", "kept-reason"},
		"a kill whose Event expired":   {nil, ended("KilledForMemory"), "", "{killed by gleaner: kept-reason", "{evicted"},
		"an eviction without an Event": {nil, ended("Evicted"), "", "{evicted by gleaner: kept-reason", "{killed"},

		"a drain": {nil, pod(be, `conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}], `+sigkill), "", "{evicted EvictionBy", "{killed"},
	} {
		objects := map[string]string{"events": "items: [" + c.events + "]"}
		if c.pod != "" {
			objects["p"] = c.pod
		}
		if got := explained(t, "p", c.config, objects); !strings.Contains(got, c.has) || strings.Contains(got, c.no) {
			t.Errorf("%s: got %s, want %q and not %q", name, got, c.has, c.no)
		}
	}
	if got := explained(t, "p", nil, map[string]string{"p": pod(be, ""), "events": "403"}); !strings.Contains(got, "{unread without") || strings.Contains(got, "no Event says") {
		t.Errorf("without the Events: %s", got)
	}
}

func TestAJobWithManyPodsGetsAShortAnswer(t *testing.T) {
	var pods strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&pods, `{metadata: {name: j-%05d}, status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: %d}}}]}},`, i, 1+i%100)
	}
	got := explained(t, "job/j", nil, map[string]string{
		"j": "spec: {selector: {}}", "pods": "items: [" + pods.String() + "]",
		"events": "items: [" + event("j-7-abcde", "gleaner", "Evicted", "01", "") + event("j-other-abcde", "gleaner", "KilledForMemory", "01", "") + "]",
	})
	if strings.Count(got, "{failed") != mostNotes+1 || !strings.Contains(got, "and 95 more") || !strings.Contains(got, "[j-7-abcde]") || strings.Contains(got, "j-other") {
		t.Errorf("got %.2000s", got)
	}
}
