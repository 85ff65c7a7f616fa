package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// objectName is that of the DaemonSet and the ConfigMap.
const objectName = "gleaner"

// Options say what to check.
type Options struct {
	// Host is nil outside the cluster. If set, the checks are of this machine and these credentials.
	Host *Host
	// Cluster is nil if none was found, and NoCluster then says why.
	Cluster   *rest.Config
	NoCluster error
	// Namespace is the agents'. OwnNamespace is looked at in place of all, by a caller who may not list all pods.
	Namespace, OwnNamespace string
	// ConfigFile, outside the cluster, takes the place of the agents' ConfigMap.
	ConfigFile string
	Influx     stats.InfluxOptions
	// Timeout bounds the wait for each answer.
	Timeout time.Duration
}

// Host is the node that the doctor runs on.
type Host struct {
	Node                                    string
	CgroupMount, ProcMount, RuntimeEndpoint string
	// Port is the agent's. InPod is set in the agent's pod, where an agent must answer.
	Port  string
	InPod bool
}

// exam is one run of the doctor. A check may use what the checks before it have learned.
type exam struct {
	Options
	// api and fleet are nil unless the API server has answered.
	api   *kube.Reader
	fleet *fleet.Fleet
	// scope is the one namespace in view, or "" for all.
	scope string

	// config is the default one unless configKnown. answers has every agent in view if agentsKnown.
	config                   config.Config
	answers                  []fleet.Answer
	configKnown, agentsKnown bool
	// nodes and pods are those in view: all of the cluster's, or the host and its own.
	nodes func() ([]node, error)
	pods  func() ([]pod, error)
	// bePods holds the BE ones among them, by namespace.
	bePods func() (map[string][]podtracker.Pod, error)
	// mayWriteNodes is nil if it is not known.
	mayWriteNodes *bool
	mayWritePods  bool
	// optedIn holds the namespaces where pods are rewritten, if rewrites. Each is nil if it is not known.
	optedIn  []string
	rewrites *bool
}

type node struct {
	name string
	// marks are what an agent has put on it.
	marks []string
	// placement is without the agent's answer.
	placement audit.Node
	corev1.NodeSystemInfo
}

// pod is the little that is kept of each of a cluster's pods.
type pod struct {
	name, node string
	rival      *rival
	// container is the id of a running one, if there is any.
	container string
	// unknownClass says what is wrong with its class label. withSLO is nil for a pod without one.
	unknownClass string
	withSLO      *podtracker.Pod
	// placedAsService is set if it asks for a batch resource, and has a priority that a service could have.
	placedAsService bool
	// ofQoS is what there is to say of a placed pod's QoS class.
	ofQoS findings
}

// Run makes every check, in a fixed order.
func Run(ctx context.Context, options Options) []Finding {
	e := &exam{Options: options, config: config.Default()}
	e.nodes = sync.OnceValues(func() ([]node, error) { return e.listNodes(ctx) })
	e.pods = sync.OnceValues(func() ([]pod, error) { return e.listPods(ctx) })
	e.bePods = sync.OnceValues(func() (map[string][]podtracker.Pod, error) { return e.listBEPods(ctx) })
	var all []Finding
	checks := []struct {
		name     string
		run      func(context.Context, *findings)
		needsAPI bool
	}{
		{"cluster", e.checkCluster, false},
		{"config", e.checkConfig, e.Host == nil && e.ConfigFile == ""},
		{"agent", e.checkAgents, e.Host == nil},
		{"leftovers", e.checkLeftovers, e.Host == nil},
		{"kernel", e.checkKernel, e.Host == nil},
		{"cgroups", e.checkCgroups, e.Host == nil},
		{"runtime", e.checkRuntime, e.Host == nil},
		{"memory", e.checkMemory, e.Host == nil},
		{"disk", e.checkDisks, e.Host == nil},
		{"rbac", e.checkRBAC, true},
		{"policy", e.checkPolicy, true},
		{"influxdb", e.checkInflux, false},
		{"rules", e.checkRules, true},
		{"labels", e.checkLabels, true},
		{"slo", e.checkSLOs, true},
		{"placement", e.checkPlacement, true},
		{"admission", e.checkAdmission, true},
		{"pending", e.checkPending, true},
		{"autoscaler", e.checkNodeAutoscalers, true},
		{"rivals", e.checkRivals, true},
		{"hpa", e.checkHPAs, true},
		{"vpa", e.checkVPAs, true},
	}
	made := 0
	for _, check := range checks {
		var found findings
		if check.needsAPI && e.api == nil {
			found.add(Skipped, "it needs the API server", "fix the cluster check")
		} else {
			check.run(ctx, &found)
		}
		for _, finding := range found {
			finding.Check = check.name
			all = append(all, finding)
		}
		if slices.ContainsFunc(found, func(f Finding) bool { return f.Verdict != Skipped }) {
			made++
		}
	}
	if e.api != nil && 2*made < len(checks) { // Without the API server, the cluster check has failed.
		all = append(all, Finding{
			Check: "coverage", Verdict: Failure, Detail: fmt.Sprintf("only %d of %d checks could be made, so this says little about Gleaner", made, len(checks)),
			Fix: "see the skipped checks. For a pod of your own, run `gleaner explain POD -n NAMESPACE`",
		})
	}
	return all
}

func (e *exam) checkConfig(ctx context.Context, f *findings) {
	var loaded config.Config
	var err error
	source := e.ConfigFile
	switch {
	case source != "":
		loaded, err = config.Load(source)
	case e.Host != nil:
		f.add(OK, "no config file: the defaults hold", "")
		e.configKnown = true
		return
	default:
		source = "ConfigMap " + e.Namespace + "/" + objectName
		var object corev1.ConfigMap
		if object, err = kube.Get[corev1.ConfigMap](ctx, e.api, kube.Path("v1", e.Namespace, "configmaps/"+objectName)); apierrors.IsNotFound(err) {
			f.add(Skipped, "there is no "+source+"; the checks below go by the defaults", "name the agents' config with --config")
			return
		} else if err != nil {
			f.unread("read "+source, err)
			return
		}
		if loaded, err = config.InConfigMap(&object); err != nil {
			err = fmt.Errorf("%s: %w", source, err)
		}
	}
	if err != nil {
		f.add(Failure, err.Error(), "correct it: an agent with no earlier config only observes, and the checks below go by the defaults")
		return
	}
	e.config, e.configKnown = loaded, true
	for _, warning := range loaded.Warnings {
		f.add(Warning, source+": "+warning, "change the config")
	}
	f.otherwise(source + " is valid")
}
