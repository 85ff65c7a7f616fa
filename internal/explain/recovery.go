package explain

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// orOptOut follows the advice for a placed pod that has lost its place.
const orOptOut = ". If it must keep its place, " + audit.OptOut

// recovery words the advice for a pod that has been killed or evicted.
type recovery struct {
	// owner is the kind of its controller. It is empty for a bare pod, and "Pod" for one that is gone.
	owner  string
	placed bool
}

func recoveryOf(pod *corev1.Pod) recovery {
	advice := recovery{placed: pod.Spec.PriorityClassName == podtracker.PlacedPriorityClass}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		advice.owner = controller.Kind
	}
	return advice
}

// replace says how the pod's work goes on.
func (r recovery) replace() string {
	switch r.owner {
	case "":
		return "create the pod anew, or run it as a Job: nothing replaces a pod without a controller"
	case "Pod":
		return "create the pod anew, unless it had a controller that has done so"
	}
	return "let its controller make another pod"
}

func (r recovery) surviveEvictions() string {
	if r.owner == "Job" {
		return r.replace() + ", and have the Job's podFailurePolicy ignore DisruptionTarget"
	}
	return r.replace()
}

func (r recovery) surviveKills() string {
	const atAnyTime = "a best-effort pod can be killed at any time, so "
	switch r.owner {
	case "Job":
		return atAnyTime + "let its Job retry exit code 137, with a backoffLimit such as 10"
	case "", "Pod":
		return atAnyTime + "run it under a controller that starts it again, such as a Job"
	}
	return atAnyTime + "have the program save its work as it goes. Its controller starts it again"
}

// forAgent adds to the agent's own fix, which says how not to be picked, and may be empty.
func (r recovery) forAgent(topic Topic, fix string) string {
	survive := r.surviveKills()
	if topic == Evicted {
		survive = r.surviveEvictions()
	}
	return sentences(fix, survive) + ". If the pod must not be lost, label it HP"
}

// sentences joins two that lack their capitals and full stops. The first may be empty.
func sentences(first, second string) string {
	if first == "" {
		return second
	}
	return first + ". " + strings.ToUpper(second[:1]) + second[1:]
}

const requestItsUse = "request what it uses: the kubelet first evicts the pods that are over their requests"

// nodeShortages holds the words by which the kubelet says what its node is short of.
var nodeShortages = []struct {
	words []string
	what  string
	// fix is for a pod that is not placed.
	fix string
}{
	{
		[]string{"resource: ephemeral-storage", "DiskPressure"},
		"disk space", "request the ephemeral-storage that it uses, or write less",
	},
	{[]string{"resource: inodes"}, "inodes", "raise its priority, or make fewer files"},
	{[]string{"resource: pids", "PIDPressure"}, "PIDs", "raise its priority, or start fewer processes and threads"},
	{[]string{"resource: memory", "MemoryPressure"}, "memory", requestItsUse},
}

// forKubelet goes by the kubelet's message about an eviction.
func (r recovery) forKubelet(message string) string {
	for _, shortage := range nodeShortages {
		cause := "its node ran short of " + shortage.what
		for _, words := range shortage.words {
			switch {
			case !strings.Contains(message, words):
			case r.placed:
				cause += ", and the kubelet evicts placed pods before services: "
				return cause + r.surviveEvictions() + orOptOut
			default:
				return cause + ": " + shortage.fix
			}
		}
	}
	if strings.Contains(message, "exceed") {
		return "it went over its own limit for disk space: raise that, or write less"
	}
	return requestItsUse
}

func (r recovery) forPreemption() string {
	if r.placed {
		const cause = "a placed pod is preempted by any pod that needs its place, whatever priority its owner gave it: "
		return cause + r.surviveEvictions() + orOptOut
	}
	return r.surviveEvictions() + ". To keep its place, raise its priority. " +
		"No priority helps a pod that Gleaner has placed: " + audit.OptOut
}

// forDisruption goes by the condition DisruptionTarget.
func (r recovery) forDisruption(c corev1.PodCondition) string {
	byKubelet := c.Reason == corev1.PodReasonTerminationByKubelet
	switch {
	case c.Reason == corev1.PodReasonPreemptionByScheduler, byKubelet && strings.Contains(c.Message, "preempted"):
		return r.forPreemption()
	case byKubelet && strings.Contains(c.Message, "low on resource"):
		return r.forKubelet(c.Message)
	}
	return r.surviveEvictions()
}
