package e2e

import (
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// bindByHand gives a placed pod to the node, which needs neither an offer nor an agent. A kubelet passes over a
// resource that its Node lacks.
func bindByHand(r *rig.Rig, namespace, pod string) {
	r.Helper()
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Kind: "Node", Name: r.Name},
	}
	r.Must(r.Client.CoreV1().Pods(namespace).Bind(r.Ctx, binding, metav1.CreateOptions{}))
}

// startPlaced runs the only pod of its namespace, and expects it to be BestEffort.
func startPlaced(r *rig.Rig, spec rig.Spec) *rig.Pod {
	r.Helper()
	spec.Spec.SchedulerName = "none"
	pod := r.Create(spec)
	bindByHand(r, spec.Namespace, pod.Name)
	stored := awaitRunning(r, spec.Namespace, 1)[0]
	expect(r, qosOf(&stored) == bestEffortWithInit, "the pod is %s", qosOf(&stored))
	return pod
}

// limitsHoldInBestEffort reads a container's limits as its first act while no agent runs, and then has one come and go.
func limitsHoldInBestEffort(r *rig.Rig) {
	rewritingNamespace(r, "limited")
	r.Undeploy()
	spec := rig.NewPod("limited").BE().CPU(100, 500).Memory(64*units.MiB, 128*units.MiB).With(in("limited"))
	files := r.Pick("cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us memory/memory.limit_in_bytes", "cpu.max memory.max")
	spec.Main().Command = []string{
		"sh", "-c", `cd /sys/fs/cgroup; echo $(cat ` + files + `) $(df -m /shm | awk 'END {print $2}'); exec workload spin`,
	}
	spec.Main().VolumeMounts = []corev1.VolumeMount{{Name: "shm", MountPath: "/shm"}}
	spec.Spec.Volumes = []corev1.Volume{
		{
			Name: "shm", VolumeSource: corev1.VolumeSource{
				EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory},
			},
		},
	}
	pod := startPlaced(r, spec)
	r.Eventually("it has read its limits", func() error {
		return rig.Want(pod.Log() == "50000 100000 134217728 128\n", "it says %q", pod.Log())
	})
	expect(r, strings.HasPrefix(pod.Dir, r.QoSDir(corev1.PodQOSBestEffort)), "its cgroup is %s", pod.Dir)

	own := pod.State()
	agent := r.Spawned(rig.Launch{})
	pod.AwaitHeld()
	agent.Stop(syscall.SIGTERM)
	pod.AwaitSame(own)
}

func jvmSeesItsLimits(r *rig.Rig) {
	image, err := r.LoadJava(r.Ctx)
	r.Must(err)
	rewritingNamespace(r, "java")
	r.Undeploy()
	spec := rig.NewPod("java").BE().CPU(100, 1000).Memory(64*units.MiB, 256*units.MiB).With(in("java"))
	spec.Main().Image = image
	pod := startPlaced(r, spec)
	r.Eventually("the JVM has counted one CPU", func() error {
		return rig.Want(strings.Contains(pod.Log(), "cpus=1\n"), "it said %q", pod.Log())
	})
}
