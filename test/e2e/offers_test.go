package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func nodeLacks(r *rig.Rig, name corev1.ResourceName) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		capacity, has := n.Status.Capacity[name]
		_, allocatable := n.Status.Allocatable[name]
		return rig.Want(!has && !allocatable, "it has %v", &capacity)
	})
}

// outlastsTheKubelet restarts it, and checks that it admits a running pod again.
func outlastsTheKubelet(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	container := p.State().Main().ID
	r.Must(r.Service(node.Kubelet).Restart(r.Ctx))
	// The kubelet admits pods in the order of their age, so it has judged the other by the time this one runs.
	r.Remove(r.Start(rig.NewPod("later")))
	// A pod that is turned down is logged at once, but shows in its status only once it has been stopped.
	expect(r, !strings.Contains(serviceLog(r, node.Kubelet), "Pod admission denied"),
		"the kubelet turned a pod down: %v", &p.Object().Status)
	r.Must(cmp.Or(p.Running(), p.Check(func(s rig.State) bool { return s.Main().ID == container })))
}

func withSidecar(s rig.Spec) {
	sidecar := *s.Main()
	sidecar.Name, sidecar.RestartPolicy = "sidecar", new(corev1.ContainerRestartPolicyAlways)
	s.Spec.InitContainers = append(s.Spec.InitContainers, sidecar)
}

func placedPodsLast(r *rig.Rig) {
	agent := installPlacement(r)
	teamNamespace(r, "lasting")
	r.OptIn("lasting")
	spec := rig.NewPod("job").BE().CPU(10, 0).Memory(64*units.MiB, 0).With(withSidecar).With(in("lasting"))
	p := r.Create(spec)
	r.Within(3*time.Minute, "the node has CPU to offer", batchCPUIs(r, 20, offerOn(r.Size())))
	awaitRunning(r, "lasting", 1)
	p.AwaitHeld()
	r.Must(prints(r, plugin(r, "status", r.Name), true,
		`^Offers: +\d+m of batch CPU \(pods ask for 20m.*; \S+ of batch memory \(pods ask for 128Mi`))

	stop := r.Throughout("the pod is held back", cgroupIs(r, p.Dir, isIdle))
	p.Label("HP")
	agent.Ticks(3)
	r.Must(prints(r, plugin(r, "explain", p.Name, "-n", "lasting"), true,
		`^Class: +BE, since it asks for a batch resource`))
	stopOffered := r.Throughout("the Node never has less than the pod asks for", nodeMeets(r, func(n *corev1.Node) error {
		offer, has := n.Status.Allocatable[batchCPU]
		return rig.Want(!has || offer.Value() >= 20, "it has %v", &offer)
	}))
	outlastsTheKubelet(r, p)
	awaitReady(r, agent)
	helmInstall(r, r.Manifest("chart"), "--reuse-values", "--set=podAnnotations.release=next")
	awaitSuccessor(r, agent).Ticks(3)
	r.Within(30*time.Second, "the offers are back", hasMemoryOffer(r))
	stopOffered()
	stop()

	helmUninstall(r)
	r.Must(nodeIsUnmarked(r)())
	outlastsTheKubelet(r, p)
	r.Start(spec)
}

func roomGoesBack(r *rig.Rig) {
	teamNamespace(r, "yielding")
	agent := installPlacement(r,
		"--set=config.eviction.namespaces={yielding},config.eviction.afterStarvation=90s,config.eviction.cooldown=5s")
	r.OptIn("yielding")
	size := r.Size()
	r.Within(3*time.Minute, "the idle node offers most of its CPU", func() error {
		time.Sleep(time.Second)
		return batchCPUIs(r, offerOn(size*6/10), offerOn(size))()
	})
	before := agent.Status().Cluster.BatchCPU
	r.Job("yielding", "queue", 10, rig.NewPod("", "spin").BE().CPU(before/3, 0))
	pods := awaitRunning(r, "yielding", 3)

	service := r.Start(rig.NewPod("service", "spin").CPU(size*3/4, size*3/4))
	service.Signal("STOP")
	r.Within(5*time.Second, "a service that has used nothing yet takes the offer away", nodeLacks(r, batchCPU))
	r.Eventually("the status says so", func() error {
		return prints(r, inAgent(r, "status"), true, `^Offers: .*kept for new services, withdrawn`)
	})
	r.Remove(r.PodOf(&pods[0]))
	stop := r.Throughout("no pod of the queue takes the place of one that has gone", func() error {
		time.Sleep(time.Second)
		placed := slices.DeleteFunc(r.PodsIn("yielding", corev1.PodRunning), func(p corev1.Pod) bool {
			return p.UID == pods[1].UID || p.UID == pods[2].UID
		})
		return rig.Want(len(placed) == 0, "%d do", len(placed))
	})
	outlastsTheKubelet(r, r.PodOf(&pods[1]))

	service.Signal("CONT")
	r.Within(4*time.Minute, "a pod makes way", func() error {
		time.Sleep(time.Second)
		return rig.Want(len(r.PodsIn("yielding", corev1.PodRunning)) < 2, "none has")
	})
	r.Eventually("the report names it", func() error {
		got := fleetReport(r)
		return rig.Want(len(got.Losses) > 0 && got.Losses[0].How == "evicted" &&
			strings.Contains(got.Losses[0].Why, "services need the CPU back") &&
			got.Namespaces[0].Evictions > 0, "it has %+v", got)
	})
	stop()
}

// fairShares goes by the kernel's count of what each pod got.
func fairShares(r *rig.Rig) {
	applyYAML(r, "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -1}\n"+
		"---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: lowest}, value: -100}")
	agent := r.Acting(rig.Launch{Config: "{cpu: {admissionDelay: 0s, minQuota: 20m}, cluster: {batchCPU: true}}"})
	hog := func(class string) rig.Spec {
		return rig.NewPod("hog", "spin").BE().With(func(s rig.Spec) { s.Spec.PriorityClassName = class })
	}
	batch := func(amount units.Millicores) rig.Spec {
		return hog("").With(func(s rig.Spec) {
			s.Labels, s.Main().Resources.Limits = nil, corev1.ResourceList{batchCPU: rig.Quantity(units.Bytes(amount))}
		})
	}
	for _, c := range []struct {
		name  string
		specs []rig.Spec
		// The first pod's part of what all get.
		least, most float64
	}{
		{"priority", append([]rig.Spec{hog("low")}, slices.Repeat([]rig.Spec{hog("lowest")}, 5)...), 0.8, 1},
		{"batch requests", []rig.Spec{batch(30), batch(10)}, 0.68, 0.82},
		{"both kinds of request", []rig.Spec{batch(60), hog("").CPU(20, 0)}, 0.68, 0.82},
	} {
		var pods []*rig.Pod
		for _, spec := range c.specs {
			pods = append(pods, r.Create(spec))
		}
		awaitRunning(r, "default", len(pods))
		agent.Ticks(4)
		r.Eventually("the pods share by "+c.name, func() error {
			var used []float64
			for _, p := range pods {
				used = append(used, -hogHours(r, p)*3600)
			}
			began, sum := time.Now(), 0.0
			agent.Ticks(5)
			for i, p := range pods {
				used[i] = (used[i] + hogHours(r, p)*3600) / time.Since(began).Seconds()
				sum += used[i]
			}
			got := fmt.Sprintf("%s: the pods get %.2f cores", c.name, used)
			r.Logf("%s", got)
			return rig.Want(used[0] >= c.least*sum && used[0] <= c.most*sum && sum > float64(r.CPUs)/4, "%s", got)
		})
		r.Remove(pods...)
	}
}
