package bench

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// job is a Job that never runs out of pods.
type job struct {
	parallel int
	// request and limit are each pod's. One with a limit also has a request and a limit for memory.
	request, limit units.Millicores
	spin           []string
}

func (s *stage) jobs() []job {
	request, threads := cmp.Or(s.BERequest, s.batchRequest.Of(s.Size())), 2*s.CPUs
	switch s.Batch {
	case Streamer:
		return []job{{1, request, 0, []string{"-threads", strconv.Itoa(threads), "-stream", "64"}}}
	case Jobs:
		return []job{{threads, request / units.Millicores(threads), 0, []string{"-threads", "1", "-cpu", "1s"}}}
	case JobMix: // These end by the clock, so that taking turns does not change how often pods start.
		var mix []job
		for _, lasts := range []string{"23s", "47s", "71s"} {
			mix = append(mix, job{1, request / 3, s.Size() / 2, []string{"-for", lasts}})
		}
		return mix
	}
	return []job{{1, request, 0, []string{"-threads", strconv.Itoa(threads)}}}
}

// startBatch starts the Jobs of a contender that has batch work. They work in their side's turns.
func (s *stage) startBatch(c Contender) (stop func()) {
	if c.side != batchSide {
		return func() {}
	}
	want := 0
	for i, j := range s.jobs() {
		args := []string{"spin", "-script", scriptFile, "-side", string(batchSide)}
		pod := rig.NewPod("batch", append(args, j.spin...)...).BE()
		if !s.Placement.free(c) {
			pod.CPU(j.request, j.limit)
			if j.limit > 0 {
				pod.Memory(64*units.MiB, 128*units.MiB)
			}
		}
		pod.With(mountScript).With(s.BE.put).Spec.RestartPolicy = corev1.RestartPolicyNever
		meta := metav1.ObjectMeta{Name: fmt.Sprint("batch-", i)}
		_, err := s.Client.BatchV1().Jobs(pod.Namespace).Create(s.Ctx, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
			Parallelism: new(int32(j.parallel)), Completions: new(int32(100_000)),
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		}}, metav1.CreateOptions{})
		s.Must(err)
		want += j.parallel
	}
	// New services count at their requests for a minute, and so may leave no offer.
	s.Within(3*time.Minute, "the batch pods run", func() error {
		time.Sleep(time.Second / 2)
		ofJobs := metav1.ListOptions{LabelSelector: batchv1.JobNameLabel, FieldSelector: "status.phase=Running"}
		pods, err := s.Client.CoreV1().Pods("default").List(s.Ctx, ofJobs)
		s.Must(err)
		for _, pod := range pods.Items {
			qos := pod.Status.QOSClass
			s.Must(rig.Want(!s.Placement.places(c.Name) || qos == corev1.PodQOSBestEffort, "a placed pod is %s", qos))
		}
		return rig.Want(len(pods.Items) >= want, "%d of %d do", len(pods.Items), want)
	})
	return func() {
		s.direct(aloneSide)
		s.Kube("delete", "jobs", "--all", "--cascade=foreground")
	}
}
