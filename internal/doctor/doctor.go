package doctor

import (
	"context"
	"fmt"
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

// doctor is one run of the checks. A check may use what the checks before it have learned.
type doctor struct {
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

// check is one line of the doctor's table, or a few.
type check struct {
	name     string
	run      func(context.Context, *findings)
	needsAPI bool
}

var needsAPIServer = Finding{Verdict: Skipped, Detail: "it needs the API server", Fix: "fix the cluster check"}

// Run makes every check, in a fixed order.
func Run(ctx context.Context, options Options) []Finding {
	d := &doctor{Options: options, config: config.Default()}
	d.nodes = sync.OnceValues(func() ([]node, error) { return d.listNodes(ctx) })
	d.pods = sync.OnceValues(func() ([]pod, error) { return d.listPods(ctx) })
	d.bePods = sync.OnceValues(func() (map[string][]podtracker.Pod, error) { return d.listBEPods(ctx) })
	outside := d.Host == nil
	all := d.run(ctx, []check{
		{"cluster", d.checkCluster, false},
		{"config", d.checkConfig, outside && d.ConfigFile == ""},
		{stats.CheckAgent, d.checkAgents, outside},
		{"leftovers", d.checkLeftovers, outside},
		{stats.CheckKernel, d.checkKernel, outside},
		{stats.CheckCgroups, d.checkCgroups, outside},
		{stats.CheckRuntime, d.checkRuntime, outside},
	})
	all = append(all, d.run(ctx, d.partChecks())...)
	all = append(all, d.run(ctx, []check{
		{"rbac", d.checkRBAC, true},
		{"policy", d.checkPolicy, true},
		{stats.CheckInfluxDB, d.checkInflux, false},
		{"rules", d.checkRules, true},
		{"labels", d.checkLabels, true},
		{stats.CheckSLO, d.checkSLOs, false},
		{"placement", d.checkPlacement, true},
		{"admission", d.checkAdmission, true},
		{"pending", d.checkPending, true},
		{"autoscaler", d.checkNodeAutoscalers, true},
		{"rivals", d.checkRivals, true},
		{"hpa", d.checkHPAs, true},
		{"vpa", d.checkVPAs, true},
	})...)
	if d.api != nil { // Without the API server, the cluster check has failed.
		all = append(all, checkCoverage(all)...)
	}
	return all
}

func (d *doctor) run(ctx context.Context, checks []check) (all findings) {
	for _, c := range checks {
		var found findings
		if c.needsAPI && d.api == nil {
			found = findings{needsAPIServer}
		} else {
			c.run(ctx, &found)
		}
		for _, finding := range found {
			finding.Check = c.name
			all = append(all, finding)
		}
	}
	return all
}

// checkCoverage fails if most checks were skipped.
func checkCoverage(all findings) findings {
	listed := map[string]bool{}
	made := map[string]bool{}
	for _, finding := range all {
		listed[finding.Check] = true
		if finding.Verdict != Skipped {
			made[finding.Check] = true
		}
	}
	if 2*len(made) >= len(listed) {
		return nil
	}
	const format = "only %d of %d checks could be made, so this says little about Gleaner"
	return findings{{
		Check: "coverage", Verdict: Failure, Detail: fmt.Sprintf(format, len(made), len(listed)),
		Fix: "see the skipped checks. For a pod of your own, run `gleaner explain POD -n NAMESPACE`",
	}}
}

func (d *doctor) checkConfig(ctx context.Context, f *findings) {
	switch {
	case d.ConfigFile != "":
		loaded, err := config.Load(d.ConfigFile)
		d.judgeConfig(f, d.ConfigFile, loaded, err)
	case d.Host != nil:
		d.configKnown = true
		f.add(OK, "there is no config file, so the defaults hold", "")
	default:
		d.checkConfigMap(ctx, f)
	}
}

func (d *doctor) checkConfigMap(ctx context.Context, f *findings) {
	source := "ConfigMap " + d.Namespace + "/" + objectName
	object, err := kube.Get[corev1.ConfigMap](ctx, d.api, kube.Path("v1", d.Namespace, "configmaps/"+objectName))
	if apierrors.IsNotFound(err) {
		detail := "there is no " + source + ", so the checks below go by the defaults"
		f.add(Skipped, detail, "name the agents' config with --config")
		return
	}
	if err != nil {
		f.unread("read "+source, err)
		return
	}
	loaded, err := config.InConfigMap(&object)
	if err != nil {
		err = fmt.Errorf("%s: %w", source, err)
	}
	d.judgeConfig(f, source, loaded, err)
}

func (d *doctor) judgeConfig(f *findings, source string, loaded config.Config, err error) {
	if err != nil {
		f.add(Failure, err.Error(),
			"correct it: an agent with no earlier config only observes, and the checks below go by the defaults")
		return
	}
	d.config = loaded
	d.configKnown = true
	for _, text := range loaded.Warnings {
		f.add(Warning, source+": "+text, "change the config")
	}
	f.otherwise(source + " is valid")
}
