package fleet

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// never is the time of what is not due.
const never = time.Duration(math.MaxInt64)

// pod is a service's or a Job's. One of service and job is set.
type pod struct {
	// object is what the API server has.
	object  podtracker.Pod
	service *service
	job     *job

	// It is made at created, runs from started, and is gone at ends.
	created, started, ends time.Duration
	// It holds memory once it has run for growsFor.
	memory   units.Bytes
	growsFor time.Duration

	// held and use are what it had at its node's last step, and work all the CPU time that it has had.
	held units.Bytes
	use  units.Millicores
	work units.CPUSeconds
}

func (f *fleet) newPod(namespace string, class podtracker.Class) *pod {
	f.made++
	name := fmt.Sprint("pod-", f.made)
	return &pod{created: f.now, ends: never, object: podtracker.Pod{
		Namespace: namespace, Name: name, UID: types.UID(name), Class: class, Created: f.clock(),
	}}
}

func (p *pod) runs(now time.Duration) bool { return p.started <= now && now < p.ends }

// grown returns how far the pod has come towards its size, from 0 to 1.
func (p *pod) grown(now time.Duration) float64 {
	if !p.runs(now) {
		return 0
	}
	return min((now-p.started+step).Seconds()/p.growsFor.Seconds(), 1)
}
