package audit

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

// pending is a pod for which the scheduler has said that.
func pending(t *testing.T, spec, said string) *corev1.Pod {
	return parse[corev1.Pod](t, `{spec: {`+spec+`},
  status: {conditions: [{type: PodScheduled, status: "False", message: "`+said+`"}]}}`)
}

func rewritten(t *testing.T, cpu, memory, said string) *corev1.Pod {
	asks := fmt.Sprintf(
		"{gleaner.dev/batch-cpu: %s, gleaner.dev/batch-memory: %s, gleaner.dev/batch-pods: 1}",
		cpu,
		memory,
	)
	pod := pending(t, `containers: [{name: main, resources: {requests: `+asks+`, limits: `+asks+`}}]`, said)
	pod.Annotations = map[string]string{originalRequests: "{}"}
	return pod
}

func nodeWith(t *testing.T, name, spec, allocatable string) Node {
	return NodeOf(parse[corev1.Node](t, `{metadata: {name: `+name+`}, spec: {`+spec+`},
  status: {allocatable: {`+allocatable+`}}}`))
}

func offering(cpu, memory string) string {
	return "cpu: 8, memory: 32Gi, gleaner.dev/batch-cpu: " + cpu + ", gleaner.dev/batch-memory: " + memory +
		", gleaner.dev/batch-pods: 50"
}

func TestWhatAPendingPlacedPodIsTold(t *testing.T) {
	const noCPU, optOut = "1 Insufficient gleaner.dev/batch-cpu.", `gleaner.dev/reclaim: "false"`
	usual := []Node{
		nodeWith(t, "a", "", offering("6000", "4Gi")),
		nodeWith(t, "b", "", offering("1000", "20Gi")),
		nodeWith(t, "gpu", "taints: [{key: gpu, effect: NoSchedule}]", "cpu: 64, memory: 1Ti, gleaner.dev/batch-cpu: 60000"),
	}
	cordoned := nodeWith(
		t,
		"c",
		"unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]",
		"cpu: 16, memory: 32Gi",
	)
	byHand := rewritten(t, "500", "1Gi", noCPU)
	byHand.Annotations = nil
	for name, c := range map[string]struct {
		pod   *corev1.Pod
		nodes []Node
		has   []string
		no    string
	}{
		"its turn will come": {rewritten(t, "500", "1Gi", noCPU), usual,
			[]string{
				"asks for 500m of CPU and 1024Mi", "largest offers are 6000m of CPU and 20.0Gi",
				"wait: a node offers enough", optOut,
			}, "ask for less"},
		"no batch slot is free": {
			rewritten(t, "500", "1Gi", "1 Insufficient gleaner.dev/batch-pods."), usual,
			[]string{"its pod slots", optOut}, "not the cause",
		},
		"no slot at all is free": {
			rewritten(t, "500", "1Gi", "1 Too many pods."), usual, []string{"its pod slots", optOut}, "not the cause",
		},
		"more than is offered": {
			rewritten(t, "7000", "1Gi", noCPU), usual, []string{"until services use less", optOut}, "ever",
		},
		"each on another node": {
			rewritten(t, "5000", "10Gi", noCPU), usual, []string{"no one node offers that much"}, "offers enough",
		},
		"more CPU than a node has": {
			rewritten(t, "9000", "1Gi", noCPU), usual,
			[]string{"No node could ever hold it: the largest have 8000m", "waiting will not help"}, "wait ",
		},
		"more memory than one has": {
			rewritten(t, "10", "33Gi", "1 Insufficient gleaner.dev/batch-memory."), usual,
			[]string{"No node could ever"}, optOut,
		},
		"the large one is cordoned": {
			rewritten(t, "9000", "1Gi", noCPU), []Node{usual[0], cordoned},
			[]string{"on c, the node is cordoned", optOut}, "ever",
		},
		"all are cordoned": {
			rewritten(t, "10", "1Gi", "1 node(s) were unschedulable."), []Node{cordoned},
			[]string{"on c, the node is cordoned"}, "not the cause",
		},
		"a dead agent": {
			rewritten(t, "10", "1Gi", noCPU), []Node{nodeWith(t, "d", "", "cpu: 8, memory: 32Gi, gleaner.dev/agent: 0")},
			[]string{"no node offers gleaner.dev/batch-cpu now: on d, its agent is down", optOut}, "placement check"},
		"nodes cannot be seen": {
			rewritten(t, "500", "1Gi", noCPU), nil,
			[]string{"asks for 500m", "right to list nodes", optOut}, "largest offers",
		},
		"placed by hand": {byHand, usual, []string{"request cpu and memory in place"}, optOut},
	} {
		why, fix, _ := Unscheduled(c.pod, podtracker.BE, Placement{Nodes: c.nodes})
		got := why + "\n" + fix
		for _, want := range c.has {
			if !strings.Contains(got, want) || strings.Contains(got, c.no) {
				t.Errorf("%s: got %s\nwant %q and not %q", name, got, want, c.no)
			}
		}
	}
}

func TestWhatAServiceWithoutASlotIsTold(t *testing.T) {
	for want, c := range map[string]struct {
		spec, nominated string
		holders         *SlotHolders
	}{
		"best-effort pods may hold the pod slots":                {},
		"may hold the pod slots, and its preemptionPolicy Never": {spec: "preemptionPolicy: Never"},
		"hold 7 of the pod slots. The scheduler preempts":        {holders: &SlotHolders{Placed: 7}},
		"hold 7 of the pod slots, and its preemptionPolicy Never": {
			spec: "preemptionPolicy: Never", holders: &SlotHolders{Placed: 7},
		},
		"hold 3 of the pod slots, and give way only":                  {holders: &SlotHolders{Others: 3}},
		"no best-effort pod holds a pod slot":                         {holders: &SlotHolders{}},
		"has preempted pods of lower priority on a for it, placed be": {nominated: "a"},
	} {
		pod := pending(t, c.spec, "0/1 nodes are available: 1 Too many pods.")
		pod.Status.NominatedNodeName = c.nominated
		if _, fix, _ := Unscheduled(
			pod,
			podtracker.HP,
			Placement{SlotHolders: c.holders},
		); !strings.Contains(fix, want) ||
			strings.Contains(fix, "not the cause") {
			t.Errorf("got %q, want %q", fix, want)
		}
	}
}

func TestWhyAnAgentOffersNothing(t *testing.T) {
	type offer = stats.Offer[units.Bytes]
	for want, c := range map[string]struct {
		mode    string
		cluster stats.Cluster
		fault   bool
	}{
		"observe mode": {"observe", stats.Cluster{}, true},
		"suppress mode": {
			"suppress", stats.Cluster{MemoryOffer: &offer{}, Withheld: &stats.Withheld{Why: "stopped"}}, true,
		},
		"switched off": {"", stats.Cluster{}, true},
		"refuses": {
			"", stats.Cluster{MemoryOffer: &offer{}, BatchMemory: 1, Denied: []string{"set the node's batch resources"}}, true,
		},
		"short of memory": {
			"", stats.Cluster{
				MemoryOffer: &offer{Withdrawn: true}, Withheld: &stats.Withheld{Why: "the node is short of memory"},
			}, false,
		},
		"pods hold too much":    {"", stats.Cluster{MemoryOffer: &offer{Withdrawn: true, Why: "pods hold too much"}}, false},
		"placed pods ask":       {"", stats.Cluster{MemoryOffer: &offer{Withdrawn: true}}, false},
		"not reached the Node":  {"", stats.Cluster{MemoryOffer: &offer{}, BatchMemory: 1}, false},
		"kept for new services": {"", stats.Cluster{MemoryOffer: &offer{Reserved: 1}}, false},
		"other work leaves":     {"", stats.Cluster{MemoryOffer: &offer{}}, false},
	} {
		n := Node{Agent: &stats.Status{}}
		n.Agent.Mode = cmp.Or(c.mode, "enforce")
		n.Agent.Cluster = c.cluster
		if got := n.WhyNoOffer(podtracker.BatchMemory); !strings.Contains(got.Why, want) || (got.Fix != "") != c.fault {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestWhichRefusalsNameWhatTheRewriteChanges(t *testing.T) {
	const policy = `ValidatingAdmissionPolicy 'p' with binding 'b' denied request: `
	const webhook = `admission webhook "w.example.com" denied the request: `
	for message, want := range map[string]bool{
		policy + "each container must request 10m":                                        true,
		policy + "failed expression: c.resources.requests == c.resources.limits":          true,
		webhook + "pods must be Guaranteed":                                               true,
		webhook + "this priority class is not allowed":                                    true,
		policy + "images must come from our registry":                                     false,
		webhook + "the label team is missing":                                             false,
		"no PriorityClass with name gleaner-best-effort was found":                        true,
		"no PriorityClass with name high was found":                                       false,
		"exceeded quota: team, requested: requests.gleaner.dev/batch-cpu=500, limited: 1": true,
		"exceeded quota: team, requested: limits.cpu=500, limited: 1":                     false,
	} {
		if _, got := judgeMessage(`Error creating: pods "cpu-hog" is forbidden: ` + message); got != want {
			t.Errorf("%s: got %t", message, got)
		}
	}
}
