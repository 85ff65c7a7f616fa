package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
)

// Agent is a running agent: a pod of the DaemonSet, or a process on the node.
type Agent struct {
	r       *Rig
	address string
	// One of the two is set.
	Pod     *Pod
	Process *node.Process
}

// Launch says how to run the agent as a process.
type Launch struct {
	Args []string
	// Config is the text of a config file.
	Config string
	// Mounts is a script that runs first, in a mount namespace of the agent's own.
	Mounts string
}

// HideIdleClass returns Mounts that show the agent all of kubepods but its cpu.idle, by which it
// tells whether the kernel has the idle class. Guaranteed pods that start later are hidden too.
func (r *Rig) HideIdleClass() string {
	return `k=` + r.Kubepods + `; mkdir -p /run/real; mount --bind $k /run/real; mount -t tmpfs none $k
		for f in /run/real/*; do t=$k/${f##*/}
			if [ -d $f ]; then mkdir $t; elif [ ${f##*/} = cpu.idle ]; then continue; else : >$t; fi; mount --bind $f $t
		done`
}

// NoDelay is a config that admits containers at once.
const NoDelay = "cpu: {admissionDelay: 0s}"

var lastPort atomic.Int32

// Spawned starts the agent as a process, which is stopped when the test ends.
func (r *Rig) Spawned(launch Launch) *Agent {
	r.Helper()
	a := &Agent{r: r, address: fmt.Sprintf("127.0.0.1:%d", 20000+lastPort.Add(1))}
	config := "/run/agent-" + a.address + ".yaml"
	r.Must(r.WriteFile(r.Ctx, config, []byte(launch.Config)))
	argv := append([]string{
		node.AgentPath, "run", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--listen", a.address, "--config", config,
	}, launch.Args...)
	if launch.Mounts != "" {
		argv = append([]string{"unshare", "--mount", "sh", "-ec", launch.Mounts + "\n" + `exec "$@"`, "sh"}, argv...)
	}
	var err error
	a.Process, err = r.Spawn(r.Ctx, argv...)
	r.Must(err)
	r.Cleanup(func() {
		_ = a.Process.Signal(syscall.SIGCONT) // It may have ended already.
		a.Stop(syscall.SIGTERM)
		if r.Failed() {
			r.Logf("the agent at %s said:\n%s", a.address, a.Log())
		}
	})
	return a
}

// Acting starts the agent as a process, and waits for its first tick.
func (r *Rig) Acting(launch Launch) *Agent {
	r.Helper()
	a := r.Spawned(launch)
	r.Eventually("the agent acts", a.Active)
	return a
}

// Stop signals the agent's process and returns its exit code.
func (a *Agent) Stop(signal syscall.Signal) int {
	a.r.Helper()
	_ = a.Process.Signal(signal) // It may have ended already.
	code, err := a.Process.Wait(a.r.Ctx)
	a.r.Must(err)
	return code
}

// Log returns all that the agent has printed.
func (a *Agent) Log() string {
	if a.Pod != nil {
		return a.Pod.Log()
	}
	return a.Process.Output()
}

// Get asks the agent's HTTP interface from the node.
func (a *Agent) Get(path string) (int, string, error) {
	client := http.Client{
		Timeout: 20 * time.Second, Transport: &http.Transport{DialContext: a.r.Dial, DisableKeepAlives: true},
	}
	response, err := client.Get("http://" + a.address + path)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// Metrics holds samples by their name and labels, as Prometheus writes them.
type Metrics map[string]float64

// Of returns one of the agent's own metrics, without its prefix. It panics if there is none, which
// keeps a misspelt name from passing for 0.
func (m Metrics) Of(name string) float64 {
	value, ok := m["gleaner_"+name]
	if !ok {
		panic("the agent has no metric gleaner_" + name)
	}
	return value
}

// Scrape reads /metrics.
func (a *Agent) Scrape() (Metrics, error) {
	_, body, err := a.Get("/metrics")
	metrics := Metrics{}
	for line := range strings.Lines(body) {
		if space := strings.LastIndex(line, " "); space > 0 && line[0] != '#' {
			metrics[line[:space]], _ = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		}
	}
	return metrics, err
}

// Metrics is Scrape for an agent that must answer.
func (a *Agent) Metrics() Metrics {
	a.r.Helper()
	metrics, err := a.Scrape()
	a.r.Must(err)
	return metrics
}

// Active checks that the agent has ticked.
func (a *Agent) Active() error {
	metrics, err := a.Scrape()
	return cmp.Or(err, Want(metrics["gleaner_active"] == 1, "it has not ticked"))
}

// Ticks waits until n more ticks have ended.
func (a *Agent) Ticks(n int) {
	a.r.Helper()
	until := a.Metrics().Of("ticks_total") + float64(n)
	time.Sleep(time.Duration(n-1) * time.Second * 9 / 10) // Scrapes are load, and so are kept few.
	a.r.Eventually("the ticks have passed", func() error {
		ticks := a.Metrics().Of("ticks_total")
		return Want(ticks >= until, "it is at tick %v of %v", ticks, until)
	})
}

// Status reads /status: in a pod, through `gleaner status`.
func (a *Agent) Status() *Status {
	a.r.Helper()
	var text string
	if a.Pod != nil {
		text = a.r.Kube("-n", a.Pod.Namespace, "exec", a.Pod.Name, "--", "gleaner", "status", "-o", "json")
	} else {
		var err error
		_, text, err = a.Get("/status")
		a.r.Must(err)
	}
	var record Status
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		a.r.Fatalf("the status is %q: %v", text, err)
	}
	return &record
}

// AwaitPod polls /status until it describes a pod as wanted.
func (a *Agent) AwaitPod(p *Pod, what string, ok func(stats.Pod) bool) {
	a.r.Helper()
	a.r.Eventually("the status says that "+p.Name+" "+what, func() error {
		pods := a.Status().Pods
		return Want(slices.ContainsFunc(pods, func(pod stats.Pod) bool { return pod.Name == p.Name && ok(pod) }),
			"it has %+v", pods)
	})
}

// Said counts the log's lines that hold text.
func (a *Agent) Said(text string) int { return strings.Count(a.Log(), text) }
