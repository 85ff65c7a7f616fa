package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/excerpt"
)

// rival is another agent that writes pods' CPU cgroups.
type rival struct {
	name string
	// images end the names of its images, whichever registry holds them.
	images  []string
	verdict Verdict
	fix     string
}

// The others have uses that leave CPU alone. be-controller has the same job, and the same pods.
var rivals = []rival{
	{"Koordinator", []string{"koordlet"}, Warning, "switch off its BE CPU suppression and CPU QoS"},
	{"Volcano", []string{"vc-agent", "volcano-agent"}, Warning, "switch off its CPU throttling and CPU QoS"},
	{"Katalyst", []string{"katalyst-agent"}, Warning, "switch off its CPU plugin"},
	{"Crane", []string{"crane-agent"}, Warning, "switch off its CPU throttling"},
	{"be-controller", []string{"hyperpilot/controller", "be-controller"}, Failure, "delete its DaemonSet"},
}

// rivalIn knows a rival by its image, since names and labels are the installer's to choose.
func rivalIn(pod *corev1.Pod) *rival {
	for _, container := range pod.Spec.Containers {
		image := "/" + imageName(container.Image)
		for i, r := range rivals {
			if slices.ContainsFunc(r.images, func(name string) bool { return strings.HasSuffix(image, "/"+name) }) {
				return &rivals[i]
			}
		}
	}
	return nil
}

// imageName leaves out an image's tag and digest.
func imageName(image string) string {
	name, _, _ := strings.Cut(image, "@")
	if tag := strings.LastIndex(name, ":"); tag > strings.LastIndex(name, "/") {
		return name[:tag]
	}
	return name
}

func (d *doctor) checkRivals(_ context.Context, f *findings) {
	pods, err := d.pods()
	if d.scope != "" {
		f.add(Skipped, "no permission to list all pods", asAnother)
		return
	} else if err != nil {
		f.unread("list pods", err)
		return
	}
	found := map[*rival][]string{}
	for _, p := range pods {
		// Once Gleaner is installed, a rival that keeps to other nodes does no harm.
		if p.rival != nil && p.node != "" && (d.Host != nil || len(d.answers) == 0 || d.answerOf(p.node).Pod != "") {
			found[p.rival] = append(found[p.rival], p.name+" on "+p.node)
		}
	}
	for i, r := range rivals {
		if names := found[&rivals[i]]; len(names) > 0 {
			detail := fmt.Sprintf("%s may write the same cgroups: %s", r.name, excerpt.Names(names))
			f.add(r.verdict, detail, r.fix+", or keep the two on different nodes")
		}
	}
	f.otherwise("no agent of Koordinator, Volcano, Katalyst, Crane or be-controller shares a node")
}
