package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func checkoutOf(r *rig.Rig) string { return filepath.Dir(r.Manifest(".")) }

// readmeParts returns the README's first screen, and the rest.
func readmeParts(r *rig.Rig) (first, rest string) {
	page, err := os.ReadFile("../../README.md")
	r.Must(err)
	first, rest, _ = strings.Cut(string(page), "\n## ")
	return first, rest
}

// readmeCommands returns the kubectl commands after the first screen in order, without their comments.
func readmeCommands(r *rig.Rig, replace *strings.Replacer) (commands []string) {
	_, page := readmeParts(r)
	for _, match := range regexp.MustCompile(`(?m)^kubectl ([^#\n]+)`).FindAllStringSubmatch(page, -1) {
		commands = append(commands, replace.Replace(match[1]))
	}
	return commands
}

// firstScreen hands the first screen's commands to a shell as they stand, on a node that is booked out. The
// image is loaded already, so those for that are left out.
func firstScreen(r *rig.Rig) {
	r.Start(r.BookOut(rig.NewPod("service")))
	// The node pulls no image. The workload's has the same commands.
	r.Sh(`ctr -n k8s.io images tag docker.io/library/$1 docker.io/library/busybox:1.37`, node.WorkloadImage)
	r.Kube("create", "-f", r.Manifest("examples/first-job.yaml"))
	r.Eventually("the Job fits nowhere", func() error {
		return prints(r, plugin(r, "explain", "job/first"), true, `^Pending: .*Insufficient cpu`)
	})
	r.Kube("delete", "job", "first")

	page, _ := readmeParts(r)
	_, script, _ := strings.Cut(page, "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	script = regexp.MustCompile(`(?m)^(make image|kind load) .*\n`).ReplaceAllString(script, "")
	helm, err := release.Program(r.Ctx, tools.Helm)
	r.Must(err)
	uninstallOnFailure(r)
	out, err := r.RunAsClient(r.Ctx, "sh", "-ec", `cd "$1"; PATH="$PATH:${2%/*}"; set -x`+"\n"+script, "sh", checkoutOf(r), helm)
	r.Must(err)
	r.Logf("%s", out)
	expect(r, strings.Contains(out, "nodes' worth"), "there is no report")
	pod := &awaitRunning(r, "batch", 1)[0]
	expect(r, requestsOf(pod) == "main: 0 0 500 256Mi", "the Job's pod has %s", requestsOf(pod))
	want := map[node.Version]string{node.Kubernetes134: bestEffort, node.Kubernetes137: bestEffortWithInit}[r.Kubernetes]
	expect(r, qosOf(pod) == want, "the Job's pod is %s", qosOf(pod))
	r.PodOf(pod).AwaitHeld()
	r.Must(prints(r, plugin(r, "doctor"), true, `^placement +ok +BE pods in batch`, `^pending +ok`))
	clearNamespace(r, "batch")
	r.Kube("delete", "namespace", "batch", "--wait=false")
	helmUninstall(r)
}

// firstRun types what the rest of the README says, on a cluster that has never had the agent.
func firstRun(r *rig.Rig) {
	hog := r.Start(rig.NewPod("hog", "spin", "-threads", "1").CPU(200, 0))
	own := hog.State()
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })
	commands := readmeCommands(r, strings.NewReplacer("my-batch-job", hog.Name, "my-node", r.Name,
		"deploy/daemonset.yaml", r.Manifest("daemonset.yaml"), "http://influxdb.monitoring:8086", r.InfluxURL))
	// upTo runs the commands up to the one that holds text, and returns that one's output.
	upTo := func(text string) string {
		r.Helper()
		for len(commands) > 0 {
			command := commands[0]
			commands = commands[1:]
			out := r.Kube(strings.Fields(command)...)
			r.Logf("kubectl %s\n%s", command, out)
			if strings.Contains(command, text) {
				return out
			}
		}
		r.Fatalf("the README has no further command with %q", text)
		return ""
	}

	upTo("wclass=BE")
	hog.AwaitHeld()
	agent := r.Deployed()
	agent.Ticks(2)
	status := upTo("gleaner status")
	expect(r, regexp.MustCompile(hog.Name+` +main +BE .*held`).MatchString(status), "the status does not show the pod as held")

	upTo("create secret")
	r.Within(3*time.Minute, "InfluxDB has the pod", func() error {
		rows := query(r, fmt.Sprintf(`SELECT cpu_percent FROM container_cpu WHERE pod_name = '%s' AND cpu_percent > 0`, hog.Name))
		return rig.Want(len(rows) > 0, "it has no point")
	})
	awaitGrowth(r, hog)

	upTo("mode=suppress")
	r.Eventually("BE work is at the minimum", cgroupIs(r, own.Main().Dir, atMost(r.Minimum())))
	upTo("mode=observe")
	hog.AwaitSame(own)

	upTo("delete --ignore-not-found")
	leftNoTrace(r, hog, own)
	r.Must(nodeIsLabelled(r, false)())
	expect(r, len(commands) == 0, "the README goes on with %q", commands)
}
