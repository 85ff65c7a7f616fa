package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func giveSlots(r *rig.Rig, slots int64) {
	r.Helper()
	reconfigureKubelet(r, fmt.Sprint("maxPods: ", slots))
	r.Eventually("the Node has so many slots", nodeMeets(r, func(n *corev1.Node) error {
		return rig.Want(n.Status.Allocatable.Pods().Value() == slots, "it has %v", n.Status.Allocatable.Pods())
	}))
}

func allRun(pods ...*rig.Pod) func() error {
	return func() error {
		for _, p := range pods {
			object, err := p.Get()
			if err := cmp.Or(err, rig.Want(object.DeletionTimestamp == nil, "it is being deleted"), p.Running()); err != nil {
				return fmt.Errorf("%s: %w", p.Name, err)
			}
		}
		return nil
	}
}

// upgradeOnAFullNode leaves the node no slot and no CPU. In the second round a service waits for the agent's place too.
func upgradeOnAFullNode(r *rig.Rig) {
	giveSlots(r, 4)
	agent := installPlacement(r)
	services := r.StartAll(rig.NewPod("small").Guaranteed(100), rig.NewPod("without-requests"))
	services = append(services, r.Start(rig.NewPod("large").CPU(r.Size()-200, 0)))
	stop := r.Throughout("the services run", allRun(services...))
	for round := range 2 {
		awaitReady(r, agent)
		helmInstall(r, r.Manifest("chart"), "--reuse-values", fmt.Sprint("--set-string=podAnnotations.release=", round))
		agent = awaitSuccessor(r, agent)
		if round == 0 {
			awaitUnschedulable(r, r.Create(rig.NewPod("waiting").CPU(100, 0)))
		}
	}
	stop()
}

func servicesGetSlots(r *rig.Rig) {
	const slots, spare = 10, 2
	giveSlots(r, slots)
	installPlacement(r)
	teamNamespace(r, "queue")
	r.OptIn("queue")
	r.Job("queue", "many", 2*slots, smallJob(""))
	var placed []*rig.Pod
	for _, pod := range awaitRunning(r, "queue", slots-spare-1) {
		placed = append(placed, r.PodOf(&pod))
	}

	r.Kube("create", "priorityclass", "polite", "--value=0", "--preemption-policy=Never")
	r.Cleanup(func() { r.Kube("delete", "priorityclass", "polite") })
	polite := rig.NewPod("polite").With(func(s rig.Spec) { s.Spec.PriorityClassName = "polite" })
	services := r.StartAll(polite, polite)
	r.Must(allRun(placed...)())

	// The node is full now. Further services preempt placed pods, whose successors stay off it.
	for range 3 {
		services = append(services, r.Start(rig.NewPod("service")))
	}
	awaitRunning(r, "queue", slots-len(services)-1)
	stopRunning := r.Throughout("the services run", allRun(services...))
	left := r.PodsIn("queue", corev1.PodRunning)
	r.Remove(r.PodOf(&left[0]))
	r.Start(polite)
	stopRunning()
}

func withEmptyDir(s rig.Spec) {
	s.Spec.Volumes = []corev1.Volume{
		{Name: "work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
	s.Main().VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
}

// evictedByKubelet returns the names of the pods that it has evicted, in that order.
func evictedByKubelet(r *rig.Rig) (names []string) {
	for _, match := range regexp.MustCompile(`pod is evicted successfully" pod="\S+/(\w+)-`).
		FindAllStringSubmatch(serviceLog(r, node.Kubelet), -1) {
		names = append(names, match[1])
	}
	return names
}

// awaitEvictions takes the names that evictedByKubelet returned before.
func awaitEvictions(r *rig.Rig, before []string, count int) (names []string) {
	r.Helper()
	r.Within(2*time.Minute, fmt.Sprint("the kubelet has evicted ", count, " pods"), func() error {
		time.Sleep(time.Second)
		names = evictedByKubelet(r)[len(before):]
		return rig.Want(len(names) >= count || slices.Contains(names, "service"), "it has evicted %v", names)
	})
	return names
}

// setThreshold has the kubelet evict once a signal is below an amount. Call it before making pods.
func setThreshold(r *rig.Rig, signal string, amount int64, moreYAML string) {
	r.Cleanup(func() { awaitCalmNode(r) })
	reconfigureKubelet(r,
		fmt.Sprintf("evictionHard: {%s: '%d'}\nevictionPressureTransitionPeriod: 1s\n%s", signal, amount, moreYAML))
}

func awaitCalmNode(r *rig.Rig) {
	r.Eventually("the node has no taint", nodeMeets(r, func(n *corev1.Node) error {
		return rig.Want(len(n.Spec.Taints) == 0, "it has %v", n.Spec.Taints)
	}))
}

// placedPodsGoForDiskSpace gives the service the most data, by which the kubelet ranks pods of equal priority.
// On a namespace node the kubelet's folder is a tmpfs of the node's own.
func placedPodsGoForDiskSpace(r *rig.Rig) {
	const each = 20 * units.MiB
	var free units.Bytes
	_, err := fmt.Sscan(r.Sh(`df --output=avail -B1 /var/lib/kubelet | tail -1`), &free)
	r.Must(err)
	setThreshold(r, "nodefs.available", int64(free-each*7/2), "volumeStatsAggPeriod: 1s")
	installPlacement(r)
	teamNamespace(r, "writers")
	r.OptIn("writers")
	service := r.Start(rig.NewPod("service").Guaranteed(100).With(withEmptyDir))
	writer := func(name string) rig.Spec { return smallJob(name).With(in("writers")).With(withEmptyDir) }
	plain := r.Create(writer("plain"))
	// The kubelet would spare a pod that is within its request for space, whatever its priority.
	asking := r.Create(writer("asking").With(func(s rig.Spec) {
		s.Main().Resources.Requests[corev1.ResourceEphemeralStorage] = rig.Quantity(2 * each)
	}))
	awaitRunning(r, "writers", 2)

	write := func(p *rig.Pod, size units.Bytes) {
		r.Kube("-n", p.Namespace, "exec", p.Name, "--", "sh", "-ec",
			fmt.Sprintf("head -c %d /dev/zero > /work/data", int64(size)))
	}
	write(plain, each)
	write(asking, each)
	time.Sleep(3 * time.Second) // The kubelet measures their volumes.
	before := evictedByKubelet(r)
	write(service, 3*each)
	evicted := awaitEvictions(r, before, 2)
	expect(r, !slices.Contains(evicted, "service"), "the kubelet evicted %v", evicted)
	awaitCalmNode(r)
	r.Must(allRun(service)())
}

// placedPodsGoForPIDs has a service take so many that no eviction but its own helps, and looks at who goes before it.
func placedPodsGoForPIDs(r *rig.Rig) {
	const taken = 4000
	var inUse int64
	_, err := fmt.Sscan(r.Sh(`cut -d/ -f2 /proc/loadavg`), &inUse)
	r.Must(err)
	setThreshold(r, "pid.available", machinePIDs(r)-inUse-taken/2, fmt.Sprint("podPidsLimit: ", taken))
	installPlacement(r)
	teamNamespace(r, "threads")
	r.OptIn("threads")
	r.Job("threads", "few", 2, smallJob(""))
	awaitRunning(r, "threads", 2)
	before := evictedByKubelet(r)
	r.Create(rig.NewPod("service", "fork").Guaranteed(500))
	evicted := awaitEvictions(r, before, 3)
	expect(r, slices.Equal(evicted, []string{"few", "few", "service"}), "the kubelet evicted %v", evicted)
}
