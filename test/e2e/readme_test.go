package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func checkoutOf(r *rig.Rig) string { return filepath.Dir(r.Manifest(".")) }

// typeSection hands a shell the commands under a heading of the README, as they stand, and returns their output. The
// image is loaded already, so those for that are left out.
func typeSection(r *rig.Rig, heading, batchPod string) string {
	r.Helper()
	page, err := os.ReadFile("../../README.md")
	r.Must(err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, script, found := strings.Cut(section, "```sh\n")
	r.Must(rig.Want(found, "the README has no commands under %q", heading))
	script, _, _ = strings.Cut(script, "```")
	script = regexp.MustCompile(`(?m)^(make image|kind load) .*\n`).ReplaceAllString(script, "")
	script = strings.ReplaceAll(script, "my-batch-job", batchPod)
	helm, err := release.Program(r.Ctx, tools.Helm)
	r.Must(err)
	out, err := r.RunAsClient(r.Ctx, "sh", "-ec", `cd "$1"; PATH="$PATH:${2%/*}"; set -x`+"\n"+script,
		"sh", checkoutOf(r), helm)
	r.Must(err)
	r.Logf("%s", out)
	return out
}

// readme follows the README on a node that is booked out, in a cluster that has never had the agent.
func readme(r *rig.Rig) {
	batch := r.Start(rig.NewPod("batch").CPU(200, 400))
	own := batch.State()
	r.Start(r.BookOut(rig.NewPod("service")))
	// The node pulls no image. The workload's has the same commands.
	r.Sh(`ctr -n k8s.io images tag docker.io/library/$1 docker.io/library/busybox:1.37`, node.WorkloadImage)
	r.Kube("create", "-f", r.Manifest("examples/first-job.yaml"))
	r.Eventually("the Job fits nowhere", func() error {
		return prints(r, plugin(r, "explain", "job/first"), true, `^Pending: .*Insufficient cpu`)
	})
	r.Kube("delete", "job", "first")
	uninstallOnFailure(r)

	out := typeSection(r, "Install it and observe", batch.Name)
	expect(r, strings.Contains(out, "cores are idle"), "there is no report")

	typeSection(r, "Protect services", batch.Name)
	r.Eventually("the pod is held back", func() error {
		// A change to its pod has the kubelet pass the new mode on to the agent at once.
		r.Kube("-n", rig.AgentNamespace, "annotate", "pods", "--all", "--overwrite", "touched="+time.Now().String())
		time.Sleep(time.Second)
		return prints(r, inAgent(r, "status"), true, batch.Name+` +main +BE .*held`)
	})
	batch.AwaitHeld()

	typeSection(r, "Place batch pods on full nodes", batch.Name)
	pod := &awaitRunning(r, "batch", 1)[0]
	expect(r, requestsOf(pod) == "main: 0 0 500 256Mi", "the Job's pod has %s", requestsOf(pod))
	expect(r, pod.Status.QOSClass == corev1.PodQOSBestEffort, "the Job's pod is %s", qosOf(pod))
	r.PodOf(pod).AwaitHeld()
	r.Must(prints(r, plugin(r, "doctor"), true, `^placement +ok +BE pods in batch`, `^pending +ok`))
	clearNamespace(r, "batch")

	typeSection(r, "Uninstall", batch.Name)
	r.AwaitNoAgent()
	leftNoTrace(r, batch, own)
	r.Must(nodeIsUnmarked(r)())
	r.Kube("delete", "namespace", "batch", "--wait=false")
}
