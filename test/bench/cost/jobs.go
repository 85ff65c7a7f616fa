package cost

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/rig"
)

// jobsWithin is there to end a hang.
const jobsWithin = 10 * time.Minute

func (s *stage) jobs() Comparison {
	return s.compare(scenario{Case: Jobs, title: fmt.Sprintf("%d short Jobs", s.Jobs), load: s.runJobs})
}

// runJobs makes the Jobs at once, and returns when all have succeeded and their pods are deleted.
func (s *stage) runJobs() {
	pod := s.bestEffort(rig.NewPod("job", "spin", "-threads", "1", "-cpu", "20ms"))
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.GenerateName},
		Spec: batchv1.JobSpec{
			Template:                corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
			TTLSecondsAfterFinished: new(int32(0)),
		},
	}
	jobs := s.Client.BatchV1().Jobs(pod.Namespace)
	shortest := time.After(ShortestTurn)
	for range s.Jobs {
		_, err := jobs.Create(s.Ctx, job, metav1.CreateOptions{})
		s.Must(err)
	}
	// A Job is deleted after its pod. One that fails is tried again, and so stays.
	s.Within(jobsWithin, "the Jobs have come and gone", func() error {
		time.Sleep(time.Second / 2)
		left, err := jobs.List(s.Ctx, metav1.ListOptions{Limit: 1})
		return cmp.Or(err, rig.Want(len(left.Items) == 0, "some are still there"))
	})
	<-shortest
}
