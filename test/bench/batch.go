package bench

import (
	"cmp"
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// job is a Job that never runs out of pods.
type job struct {
	parallel int
	// request and limit are each pod's. A limit comes with a request of zero.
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
		return []job{{1, request, 0, []string{"-for", "23s"}}, {1, 0, s.Size() / 2, []string{"-for", "47s"}}, {1, 0, s.Size() / 2, []string{"-for", "71s"}}}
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
		pod := rig.NewPod("batch", append([]string{"spin", "-script", scriptFile, "-side", string(batchSide)}, j.spin...)...).BE()
		if !s.Placement.free() {
			pod.CPU(j.request, j.limit)
			if j.limit > 0 {
				pod.Main().Resources.Requests[corev1.ResourceCPU] = resource.Quantity{}
			}
		}
		pod.With(mountScript).With(s.BE.put).Spec.RestartPolicy = corev1.RestartPolicyNever
		_, err := s.Client.BatchV1().Jobs(pod.Namespace).Create(s.Ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("batch-", i)}, Spec: batchv1.JobSpec{
			Parallelism: new(int32(j.parallel)), Completions: new(int32(100_000)),
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		}}, metav1.CreateOptions{})
		s.Must(err)
		want += j.parallel
	}
	s.Eventually("the batch pods run", func() error {
		pods, err := s.Client.CoreV1().Pods("default").List(s.Ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel, FieldSelector: "status.phase=Running"})
		s.Must(err)
		return rig.Want(len(pods.Items) >= want, "%d of %d do", len(pods.Items), want)
	})
	return func() {
		s.direct(aloneSide)
		s.Kube("delete", "jobs", "--all", "--cascade=foreground")
	}
}
