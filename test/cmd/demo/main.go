// Command demo shows on a real node that is booked out what a label does for a Job, and for the service beside it.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	work = time.Millisecond
	// load is the share of the node that the service needs.
	load       = 0.2
	podsMemory = 3 * units.GiB
	spike      = 2 * units.GiB
	jobPods    = 4
	jobMemory  = 500 * units.MiB
)

type story struct {
	*rig.Rig
	began   time.Time
	service *rig.Holder
}

func main() {
	keep := flag.Bool("keep", false, "leave the node up afterwards, with a kubeconfig, until Ctrl-C")
	flag.Parse()
	rig.Main(node.Options{Kind: node.Namespace, MutatingPolicy: true}, func(r *rig.Rig) {
		s := setUp(r)
		s.tell()
		if *keep {
			// The Job would take all that is offered.
			s.Kube("-n", "batch", "delete", "job", "render", "--cascade=foreground")
			stay(r)
		}
	})
}

func setUp(r *rig.Rig) *story {
	r.Logf("Giving pods %v of memory, applying deploy/placement.yaml, and starting a service", podsMemory)
	r.LimitPods(podsMemory)
	r.DeployFrom("placement.yaml")
	r.Kube("create", "namespace", "batch")
	service := r.BookOut(rig.Holding("service", 200*units.MiB))
	server := corev1.Container{Name: "server", Image: node.WorkloadImage, Args: []string{"serve", "-work", work.String()}}
	service.Spec.Containers = append(service.Spec.Containers, server)
	return &story{Rig: r, service: r.StartHolders(service)[0], began: time.Now()}
}

func (s *story) tell() {
	s.step("A service has booked the node out, and uses a fraction of it")
	s.measure("alone", 20*time.Second)
	s.gleaner(2, "report")

	s.step(fmt.Sprintf("A Job of %d pods asks for 150m and %v each", jobPods, jobMemory))
	job := rig.Holding("", jobMemory*9/10, "-spin").CPU(150, 0).Memory(jobMemory, jobMemory)
	s.Job("batch", "render", jobPods, job)
	s.Eventually("the scheduler has tried", func() error {
		out := s.Kube("-n", "batch", "get", "pods", "-o=jsonpath={..conditions[*].reason}")
		return rig.Want(strings.Count(out, corev1.PodReasonUnschedulable) == jobPods, "it says %q", out)
	})
	s.show("-n", "batch", "get", "pods")

	s.step("The namespace is opted in, and the same Job's pods get the label " + rig.ClassLabel + "=BE")
	s.Kube("-n", "batch", "delete", "job", "render", "--cascade=foreground")
	s.show("label", "namespace", "batch", "gleaner.dev/reclaim=true")
	s.Eventually("the rewrite acts", s.Rewrites("batch", true))
	s.Job("batch", "render", jobPods, job.BE())
	s.Logf("The service is new, so it counts at its request for a minute.")
	s.Within(3*time.Minute, "the Job runs", func() error {
		running := len(s.PodsIn("batch", corev1.PodRunning))
		return rig.Want(running == jobPods, "%d pods do; is something else keeping this machine busy?", running)
	})
	s.show("-n", "batch", "get", "pods")

	s.step("The Job fills the node")
	s.measure("beside the Job", 20*time.Second)
	s.gleaner(4, "status")

	s.step(fmt.Sprintf("The service's memory jumps to %v", spike))
	s.Must(s.service.Hold(spike, 400*units.MiB))
	s.measure("after the spike", 12*time.Second)
	s.Must(s.service.Running())
	s.Must(rig.Want(len(s.PodsIn("batch", corev1.PodFailed)) > 0, "no pod of the Job made way"))
	s.show("get", "pods")
	s.show("-n", "batch", "get", "pods")

	s.step("What that saved")
	s.gleaner(100, "report")
}

func (s *story) step(title string) {
	s.Logf("\n== %s (%v)", title, time.Since(s.began).Round(time.Second))
}

func (s *story) show(args ...string) {
	s.Logf("$ kubectl %s\n%s", strings.Join(args, " "), strings.TrimSpace(s.Kube(args...)))
}

// gleaner shows the first lines of a command.
func (s *story) gleaner(lines int, command string) {
	printed := s.Kube("-n", rig.AgentNamespace, "exec", "ds/gleaner", "--", "gleaner", command)
	out := strings.Split(strings.TrimSpace(printed), "\n")
	s.Logf("$ gleaner %s\n%s", command, strings.Join(out[:min(len(out), lines)], "\n"))
}

func (s *story) measure(when string, span time.Duration) {
	rate := int(load * float64(s.CPUs) * float64(time.Second/work))
	got, err := report.Parse(s.Kube("exec", s.service.Name, "-c", "server", "--",
		"workload", "load", "-target", "127.0.0.1", "-rate", strconv.Itoa(rate), "-for", span.String()))
	s.Must(err)
	s.Logf("The service, %s: p50 %.1f ms, p99 %.1f ms, %d of %d requests lost",
		when, got.P50.Seconds()*1000, got.P99.Seconds()*1000, got.Lost, got.Sent)
	s.Must(rig.Want(got.Lost == 0, "the service lost requests; is something else keeping this machine busy?"))
}

// stay keeps the node until the program is interrupted.
func stay(r *rig.Rig) {
	kubeconfig, kubectl, err := r.Expose(r.Ctx)
	r.Must(err)
	dir, err := os.MkdirTemp("", "gleaner-demo-")
	r.Must(err)
	defer func() { r.Must(os.RemoveAll(dir)) }()
	agent, err := r.ReadFile(r.Ctx, node.AgentPath)
	r.Must(err)
	r.Must(os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig), 0o600))
	r.Must(os.WriteFile(filepath.Join(dir, "kubectl-gleaner"), agent, 0o700))
	r.Must(os.Symlink(kubectl, filepath.Join(dir, "kubectl")))
	r.Logf("\nThe node stays up until Ctrl-C. It pulls no image: use %s. In another shell, as root:\n\n"+
		"  export KUBECONFIG=%[2]s/kubeconfig PATH=%[2]s:$PATH\n  kubectl gleaner report", node.WorkloadImage, dir)
	<-r.Ctx.Done()
}
