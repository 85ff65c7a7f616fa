package cost

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/hack/image"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// settleTime is how long after its first tick a new agent is left alone: its start is not its cost at work.
// In that time the budget grows to its size, and the agent finds out which pods sleep.
const settleTime = 15 * time.Second

// build is an agent whose image is on the node.
type build struct{ name, image string }

var workingTree = build{"Gleaner", node.AgentImage}

// loadBaseline takes the path of a program, or else a git revision, which it builds.
func loadBaseline(r *rig.Rig, source string) build {
	r.Helper()
	dir, err := os.MkdirTemp("", "gleaner-baseline-")
	r.Must(err)
	defer func() { _ = os.RemoveAll(dir) }()
	program := source
	if info, err := os.Stat(source); err != nil || info.IsDir() {
		program = buildRevision(r, source, dir)
	}
	b := build{source, "gleaner:baseline"}
	baseline, err := image.Agent(program, runtime.GOARCH, b.image)
	r.Must(err)
	archive := filepath.Join(dir, "image.tar")
	r.Must(baseline.Write(archive))
	r.Must(r.LoadImage(r.Ctx, archive))
	return b
}

// buildRevision builds with the revision's own Makefile, and returns the program's path.
func buildRevision(r *rig.Rig, revision, dir string) string {
	r.Helper()
	r.Logf("building the agent of %s", revision)
	const script = `cd "$(git rev-parse --show-toplevel)"
		git archive --output "$2/source.tar" --end-of-options "$1"
		cd "$2"; tar -xf source.tar; make build VERSION=baseline`
	if out, err := exec.CommandContext(r.Ctx, "sh", "-ec", script, "sh", revision, dir).CombinedOutput(); err != nil {
		r.Fatalf("%q is neither a program nor a git revision that builds: %v\n%s", revision, err, out)
	}
	return filepath.Join(dir, "bin", "gleaner")
}

// daemonSet is the manifest's. Agents change places in it as they do in an upgrade, so the pods stay held back.
type daemonSet struct {
	r *rig.Rig
	// agent runs build with config, since started.
	agent   *rig.Agent
	build   build
	config  string
	started time.Time
}

func deploy(r *rig.Rig) *daemonSet {
	r.Helper()
	return &daemonSet{r: r, agent: r.Deploy(), build: workingTree, started: time.Now()}
}

// run replaces the agent, unless it is that build with that config already.
func (d *daemonSet) run(b build, config string) *rig.Agent {
	d.r.Helper()
	if b == d.build && config == d.config {
		return d.agent
	}
	if config != d.config {
		d.configure(config)
	}
	// The annotation makes a new pod for a new config too. The kubelet would take a minute to tell the old one.
	const patch = `{"spec": {"template": {"metadata": {"annotations": {"config": %q}},
		"spec": {"containers": [{"name": "gleaner", "image": %q}]}}}}`
	d.r.Kube("-n", rig.AgentNamespace, "patch", "daemonset", "gleaner", "--patch", fmt.Sprintf(patch, config, b.image))
	d.r.Eventually("the last agent is gone", d.agent.Pod.Gone)
	*d = daemonSet{r: d.r, agent: d.r.Deployed(), build: b, config: config}
	d.started = time.Now()
	return d.agent
}

func (d *daemonSet) configure(config string) {
	d.r.Helper()
	text, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: rig.AgentNamespace, Name: "gleaner"},
		Data:       map[string]string{"config.yaml": config},
	})
	d.r.Must(err)
	_, err = d.r.Kubectl(d.r.Ctx, string(text), "apply", "-f", "-")
	d.r.Must(err)
}

func (d *daemonSet) settle() { time.Sleep(time.Until(d.started.Add(settleTime))) }

// pid returns the agent's process id, as the node sees it.
func (d *daemonSet) pid() int {
	d.r.Helper()
	pid, err := strconv.Atoi(d.r.Processes(d.agent.Pod.State().Containers["gleaner"].Dir)[0])
	d.r.Must(err)
	return pid
}
