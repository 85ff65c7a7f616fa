package bench

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// The names of the built-in contenders.
const (
	Alone     = "alone"
	Floor     = "floor"
	Plain     = "plain"
	QuotaOnly = "quota-65"
	Gleaner   = "gleaner"
)

// A Contender is one way to run the node.
type Contender struct {
	Name string
	// side is what runs beside the services.
	side report.Side
	// settle is how long the load runs before it is measured.
	settle time.Duration
	// outside is set for an agent that is not ours.
	outside bool
	start   func(*rig.Rig) running
}

// running is a contender that has been started.
type running struct {
	stop func()
	// pid is the process of an agent that is not in a pod, and pod that of one that is.
	pid int
	pod *rig.Pod
}

// agentSettle covers admission, and a budget that grows in steps.
const agentSettle = 5 * time.Second

// Builtin returns the contenders that need nothing but this repository.
func Builtin() []Contender {
	nothing := func(*rig.Rig) running { return running{stop: func() {}} }
	return []Contender{
		{Name: Alone, side: aloneSide, settle: time.Second / 2, start: nothing},
		{Name: Floor, side: floorSide, settle: time.Second / 2, start: nothing},
		{Name: Plain, side: batchSide, settle: time.Second / 2, start: nothing},
		Configured(QuotaOnly, "cpu: {idlePriority: false, targetUtilization: 65%}"),
		{Name: Gleaner, side: batchSide, settle: agentSettle, start: deploy},
	}
}

// end stops a process, which must have lasted until now.
func end(r *rig.Rig, process *node.Process) {
	if err := process.Signal(syscall.SIGTERM); err != nil {
		r.Fatalf("a contender ended too soon: %v\n%s", err, process.Output())
	}
	_, err := process.Wait(r.Ctx)
	r.Must(err)
}

func deploy(r *rig.Rig) running {
	return running{pod: r.Deploy().Pod, stop: func() {
		r.Undeploy()
		r.Must(r.LedgerIsEmpty())
	}}
}

// deployPlacement is deploy with the rewrite, for the namespace that batch work runs in.
func deployPlacement(r *rig.Rig) running {
	r.DeployFrom("placement.yaml")
	r.OptIn("default")
	agent := deploy(r)
	return running{pod: agent.pod, stop: func() {
		r.Kube("label", "namespace", "default", "gleaner.dev/reclaim-")
		r.Eventually("the rewrite has ended", r.Rewrites("default", false))
		agent.stop()
	}}
}

// Configured is Gleaner with a config file's text, as a process on the node.
func Configured(name, config string) Contender {
	return spawned(name, func(*rig.Rig) rig.Launch { return rig.Launch{Config: config} })
}

// WithoutIdleClass is Configured on a kernel that seems to have no idle class, where BE pods get the lowest weight.
func WithoutIdleClass(name, config string) Contender {
	return spawned(name, func(r *rig.Rig) rig.Launch { return rig.Launch{Config: config, Mounts: r.HideIdleClass()} })
}

func spawned(name string, launch func(*rig.Rig) rig.Launch) Contender {
	return Contender{Name: name, settle: agentSettle, side: batchSide, start: func(r *rig.Rig) running {
		agent := r.Spawned(launch(r))
		return running{pid: agent.Process.PID, stop: func() { end(r, agent.Process) }}
	}}
}

// ParseOutside reads LABEL=COMMAND or LABEL@SETTLE=COMMAND. The command runs in a shell on the node,
// as root, with KUBECONFIG and NODE_NAME set, until it gets SIGTERM.
func ParseOutside(text string) (Contender, error) {
	head, command, _ := strings.Cut(text, "=")
	name, settle, timed := strings.Cut(head, "@")
	c := Contender{Name: name, settle: agentSettle, side: batchSide, outside: true}
	if name == "" || command == "" {
		return Contender{}, errors.New("write LABEL=COMMAND, or LABEL@SETTLE=COMMAND such as other@20s=/opt/other/start")
	}
	if timed {
		var err error
		c.settle, err = time.ParseDuration(settle)
		if err != nil || c.settle <= 0 {
			return Contender{}, fmt.Errorf("%q is not a time to settle, such as 20s", settle)
		}
	}
	c.start = func(r *rig.Rig) running {
		before, err := r.Cgroups(r.Kubepods)
		r.Must(err)
		process, err := r.Spawn(r.Ctx, "env", "KUBECONFIG="+r.Kubeconfig, "NODE_NAME="+r.Name, "sh", "-c", "exec "+command)
		r.Must(err)
		return running{pid: process.PID, stop: func() {
			end(r, process)
			putBack(r, before)
		}}
	}
	return c, nil
}

// putBack undoes what an outside agent has left in the cgroups, which would else help or harm the next contender.
func putBack(r *rig.Rig, before map[string]rig.Cgroup) {
	after, err := r.Cgroups(r.Kubepods)
	r.Must(err)
	for dir, own := range before {
		found, exists := after[dir]
		if !exists || found == own {
			continue
		}
		write := func(name, value string) { r.Must(r.WriteFile(r.Ctx, dir+"/"+name, []byte(value))) }
		if found.Idle {
			write("cpu.idle", "0")
		}
		write(r.Pick("cpu.shares", "cpu.weight"), strconv.Itoa(own.Weight))
		quota := fmt.Sprint(int64(own.Quota))
		if r.V2 && own.Quota == units.NoQuota {
			quota = "max"
		}
		if r.V2 {
			write("cpu.max", fmt.Sprint(quota, " ", int64(own.Period)))
		} else {
			write("cpu.cfs_quota_us", "-1")
			write("cpu.cfs_period_us", fmt.Sprint(int64(own.Period)))
			write("cpu.cfs_quota_us", quota)
		}
	}
}
