package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/fleet"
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
	Namespace string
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
	api   *rest.RESTClient
	fleet *fleet.Fleet

	config  config.Config
	answers []fleet.Answer
	// nodes and pods are those in view: all of the cluster's, or the host and its own.
	nodes func() ([]node, error)
	pods  func() ([]pod, error)
	// bePods holds the BE ones among them, by namespace.
	bePods func() (map[string][]podtracker.Pod, error)
	// mayWriteNodes is nil if it is not known.
	mayWriteNodes *bool
}

type node struct {
	name string
	corev1.NodeSystemInfo
}

// pod is the little that is kept of each of a cluster's pods.
type pod struct {
	name, node string
	rival      *rival
	// container is the id of a running one, if there is any.
	container string
}

// Run makes every check, in a fixed order.
func Run(ctx context.Context, options Options) []Finding {
	e := &exam{Options: options, config: config.Default()}
	e.nodes = sync.OnceValues(func() ([]node, error) { return e.listNodes(ctx) })
	e.pods = sync.OnceValues(func() ([]pod, error) { return e.listPods(ctx) })
	e.bePods = sync.OnceValues(func() (map[string][]podtracker.Pod, error) { return e.listBEPods(ctx) })
	var all []Finding
	for _, check := range []struct {
		name     string
		run      func(context.Context, *findings)
		needsAPI bool
	}{
		{"cluster", e.checkCluster, false},
		{"config", e.checkConfig, e.Host == nil && e.ConfigFile == ""},
		{"agent", e.checkAgents, e.Host == nil},
		{"kernel", e.checkKernel, e.Host == nil},
		{"cgroups", e.checkCgroups, e.Host == nil},
		{"runtime", e.checkRuntime, e.Host == nil},
		{"memory", e.checkMemory, e.Host == nil},
		{"rbac", e.checkRBAC, true},
		{"policy", e.checkPolicy, true},
		{"influxdb", e.checkInflux, false},
		{"rivals", e.checkRivals, true},
		{"hpa", e.checkHPAs, true},
		{"vpa", e.checkVPAs, true},
	} {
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
		return
	default:
		var object corev1.ConfigMap
		source = "ConfigMap " + e.Namespace + "/" + objectName
		if err := e.get(ctx, "/api/v1/namespaces/"+e.Namespace+"/configmaps/"+objectName, &object); apierrors.IsNotFound(err) {
			f.add(Skipped, "there is no "+source+"; the checks below go by the defaults", "name the agents' config with --config")
			return
		} else if err != nil {
			f.unread("read "+source, err)
			return
		}
		if loaded, err = config.Parse([]byte(object.Data["config.yaml"])); err != nil {
			err = fmt.Errorf("%s: %w", source, err)
		}
	}
	if err != nil {
		f.add(Failure, err.Error(), "correct it: an agent with no earlier config only observes, and the checks below go by the defaults")
		return
	}
	e.config = loaded
	for _, warning := range loaded.Warnings {
		f.add(Warning, source+": "+warning, "remove what has no effect")
	}
	f.otherwise(source + " is valid")
}

func (e *exam) checkInflux(ctx context.Context, f *findings) {
	const flags = "correct the Secret gleaner-influx, or the --influx flags"
	if e.Influx.URL == "" && e.Host == nil {
		f.add(Skipped, "the agents' URL, token and network are known only in their pods", e.inPod())
		return
	} else if e.Influx.URL == "" {
		f.add(Skipped, "no URL is set, so stats stay local", "to send them, set url in the Secret gleaner-influx, or --influx-url")
		return
	}
	influx, err := stats.NewInflux(e.Influx)
	if err != nil {
		f.add(Failure, err.Error(), flags)
		return
	}
	ctx, cancel := fleet.WithTimeout(ctx, e.Timeout)
	defer cancel()
	switch writable, err := influx.Probe(ctx); {
	case err != nil:
		f.add(Failure, err.Error(), "start InfluxDB and let the agents reach it, or "+flags)
	case writable:
		f.add(OK, fmt.Sprintf("%s takes writes to %q", e.Influx.URL, e.Influx.Bucket), "")
	default:
		f.add(Skipped, e.Influx.URL+" answers, but not as InfluxDB 1 or 2, and on 3 a trial write could make a database",
			"see whether gleaner_influx_written_points_total rises")
	}
}

func (e *exam) inPod() string {
	return "kubectl -n " + e.Namespace + " exec ds/" + objectName + " -- gleaner doctor"
}
