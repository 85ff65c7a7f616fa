package main

import (
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

var faults = map[string]func(*soak, *subject){
	"relabel":                (*soak).relabel,
	"replace a pod":          (*soak).replace,
	"crash a container":      (*soak).crash,
	"resize":                 (*soak).resize,
	"overwrite":              (*soak).overwrite,
	"switch HP load":         (*soak).switchLoad,
	"switch the mode":        (*soak).switchMode,
	"kill the agent":         (*soak).killAgent,
	"damage the ledger":      (*soak).damageLedger,
	"stall the agent":        (*soak).stallAgent,
	"roll the agent":         (*soak).rollAgent,
	"memory: grow a service": (*soak).growService,
	"memory: overwrite":      (*soak).overwriteBound,
	"memory: relabel":        (*soak).relabelReader,
	"memory: resize":         (*soak).resizeMemory,
	"disk: flood":            (*soak).floodDisk,
	"disk: overwrite":        (*soak).overwriteDiskLimit,
	"disk: relabel":          (*soak).relabelWriter,
	"hang containerd":        hang(node.Containerd),
	"hang InfluxDB":          hang(node.InfluxDB),
	"restart containerd":     restart(node.Containerd),
	"restart InfluxDB":       restart(node.InfluxDB),
	"restart the kubelet":    restart(node.Kubelet),
	"restart the API server": func(s *soak, _ *subject) {
		s.Must(s.Service(node.APIServer).Restart(s.Ctx))
	},
	"restart the kubelet in a granted resize":  (*soak).grantedResizeOverARestart,
	"restart the kubelet in a Deferred resize": (*soak).deferredResizeOverARestart,
}

func (s *soak) pause() { time.Sleep(time.Duration(s.random.IntN(4000)) * time.Millisecond) }

func (s *soak) relabel(u *subject) {
	u.be = !u.be
	u.pod.Label(map[bool]string{true: "BE"}[u.be])
}

func (s *soak) replace(u *subject) {
	u.track(0)
	s.Remove(u.pod, u.twin)
	s.create(u)
}

// crash replaces a pod that has crashed before, whose restart the kubelet would put off.
func (s *soak) crash(u *subject) {
	if u.pod.Object().Status.ContainerStatuses[0].RestartCount > 0 {
		s.replace(u)
	}
	old := u.pod.State().Main().ID
	u.pod.Signal("KILL")
	u.pod.Await("has a new container", func(state rig.State) bool {
		return state.Main().ID != "" && state.Main().ID != old
	})
	u.track(u.limit)
}

func (s *soak) overwrite(u *subject) {
	if s.Kind == node.Virtual {
		s.Sh("systemctl daemon-reload")
	}
	s.converge()
	if !s.shouldBeHeld(u) {
		return
	}
	const foreign = 1_700
	s.Must(s.SetQuota(u.dir, foreign))
	s.Must(s.WriteFile(s.Ctx, u.pod.Dir+"/cpu.idle", []byte("0")))
	u.pod.Await("is repaired", func(state rig.State) bool { return state.Idle && state.Main().Quota != foreign })
}

func (s *soak) switchLoad(*subject) {
	s.loaded = !s.loaded
	s.load.Signal(map[bool]string{true: "CONT", false: "STOP"}[s.loaded])
}

func (s *soak) switchMode(*subject) {
	s.setMode([]string{"enforce", "enforce", "enforce", "suppress", "observe"}[s.random.IntN(5)])
}

func (s *soak) setMode(mode string) {
	s.mode = mode
	s.Kube("label", "node", s.Name, "--overwrite", "gleaner.dev/mode="+s.mode)
}

func (s *soak) agentProcesses() string {
	return s.agent.Pod.State().Containers["gleaner"].Dir + "/cgroup.procs"
}

// killAgent strikes while the agent acts on a new label.
func (s *soak) killAgent(u *subject) {
	processes := s.agentProcesses()
	s.relabel(u)
	s.Sh(`kill -s KILL $(cat "$1")`, processes)
	s.replaceAgent()
}

// damageLedger lets the node settle first: with a pod's record torn mid-resize, nothing says which
// of the two sizes is in force.
func (s *soak) damageLedger(*subject) {
	s.converge()
	const cutLedger = `for f in /run/gleaner/* /run/gleaner/*/*; do [ ! -f $f ] || truncate -s 30 $f; done`
	s.Sh(`kill -s KILL $(cat "$1"); `+cutLedger, s.agentProcesses())
	s.replaceAgent()
}

// replaceAgent deletes the pod of a killed agent, whose restarts the kubelet would put off.
func (s *soak) replaceAgent() {
	s.Remove(s.agent.Pod)
	s.awaitNextAgent()
}

// awaitNextAgent allows for the DaemonSet controller and the scheduler. After a few restarts of the API
// server, each may wait a minute before it connects again.
func (s *soak) awaitNextAgent() {
	s.Within(3*time.Minute, "the next agent is scheduled", func() error {
		return rig.Want(len(s.AgentPods()) > 0, "it is not")
	})
	s.agent = s.Deployed()
}

func (s *soak) stallAgent(u *subject) {
	processes := s.agentProcesses()
	s.Sh(`kill -s STOP $(cat "$1")`, processes)
	s.relabel(u)
	s.pause()
	s.Sh(`kill -s CONT $(cat "$1")`, processes)
}

func (s *soak) rollAgent(u *subject) {
	s.Kube("-n", rig.AgentNamespace, "rollout", "restart", "daemonset", "gleaner")
	s.relabel(u)
	s.Within(3*time.Minute, "the old agent is gone", s.agent.Pod.Gone)
	s.awaitNextAgent()
}

// hang and restart relabel a pod during the outage, so that there is work for the agent.
func hang(name node.ServiceName) func(*soak, *subject) {
	return func(s *soak, u *subject) {
		s.Must(s.Service(name).Signal(s.Ctx, syscall.SIGSTOP))
		s.relabel(u)
		s.pause()
		s.Must(s.Service(name).Signal(s.Ctx, syscall.SIGCONT))
	}
}

func restart(name node.ServiceName) func(*soak, *subject) {
	return func(s *soak, u *subject) {
		s.Must(s.Service(name).Stop(s.Ctx))
		s.relabel(u)
		s.pause()
		s.Must(s.Service(name).Start(s.Ctx))
	}
}
