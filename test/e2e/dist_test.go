package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// scratchDir is a folder of the host, outside the checkout.
func scratchDir(r *rig.Rig) string {
	r.Helper()
	dir, err := os.MkdirTemp("", "gleaner-outside-")
	r.Must(err)
	r.Cleanup(func() { r.Must(os.RemoveAll(dir)) })
	return dir
}

// onHost runs a program beside the test, and not on the node.
func onHost(r *rig.Rig, dir string, argv ...string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
	return string(out)
}

// copyToNode puts a file of the host into the node's own /opt/outside, and returns its path there.
func copyToNode(r *rig.Rig, path string) string {
	r.Helper()
	content, err := os.ReadFile(path)
	r.Must(err)
	copied := "/opt/outside/" + filepath.Base(path)
	r.Must(r.WriteFile(r.Ctx, copied, content))
	return copied
}

// doesTheMainJob runs a program of the node as its agent: it must hold a hog back, report, and let go.
func doesTheMainJob(r *rig.Rig, program, version string) {
	r.Helper()
	r.Sh(`rm "$2"; install "$1" "$2"`, program, node.AgentPath)
	said := r.Sh(`"$1" version`, node.AgentPath)
	expect(r, said == "gleaner "+version+" linux/"+runtime.GOARCH+"\n", "its version is %q, want %s", said, version)

	agent := r.Acting(rig.Launch{
		Config: "{cpu: {admissionDelay: 0s}, stats: {containerInterval: 1s}}", Args: []string{"--influx-url", r.InfluxURL},
	})
	p, own := heldPod(r, rig.NewPod("hog", "spin", "-threads", "1").CPU(400, 0))
	r.Eventually("InfluxDB has the hog's use", func() error {
		return rig.Want(len(query(r, `SELECT * FROM container_cpu WHERE pod_name = '`+p.Name+`'`)) > 0, "it has no point")
	})
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the agent failed")
	leftNoTrace(r, p, own)
}

func distributed(r *rig.Rig) {
	const version = "v9.8.7-test"
	uninstallOnFailure(r)
	dist := scratchDir(r)
	onHost(r, checkoutOf(r), "make", "dist", "DIST="+dist, "VERSION="+version, "PLATFORMS=linux/"+runtime.GOARCH)
	files, err := os.ReadDir(dist)
	r.Must(err)
	checked := onHost(r, dist, "sha256sum", "--check", release.Checksums)
	expect(r, strings.Count(checked, ": OK\n") == len(files)-1, "of %v, these have a checksum:\n%s", files, checked)

	r.Sh(`tar -xzf "$1" -C /opt/outside`, copyToNode(r, dist+"/gleaner_"+version+"_linux_"+runtime.GOARCH+".tar.gz"))
	doesTheMainJob(r, "/opt/outside/gleaner", version)
	asPlugin := r.Sh(`PATH=$PATH:/opt/outside kubectl gleaner version`)
	expect(r, strings.Contains(asPlugin, version), "the plugin says %q", asPlugin)

	r.Must(r.LoadImage(r.Ctx, dist+"/gleaner_"+version+"_image_"+runtime.GOARCH+".tar"))
	helmInstall(r, copyToNode(r, dist+"/gleaner-9.8.7-test.tgz"))
	inPod := r.Kube("-n", rig.AgentNamespace, "exec", r.Deployed().Pod.Name, "--", "gleaner", "version")
	expect(r, strings.Contains(inPod, version), "the chart runs %q", inPod)
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	helmUninstall(r)
	leftNoTrace(r, p, own)
}

// clone holds what is committed, and nothing else.
func clone(r *rig.Rig) string {
	r.Helper()
	dir := scratchDir(r)
	onHost(r, dir, "git", "clone", "--depth=1", "file://"+checkoutOf(r), ".")
	return dir
}

func cloned(r *rig.Rig) {
	dir := clone(r)
	onHost(r, dir, "make", "build")
	version := strings.TrimSpace(onHost(r, dir, "git", "describe", "--tags", "--always"))
	program := copyToNode(r, dir+"/bin/gleaner")
	r.Must(os.RemoveAll(dir))
	doesTheMainJob(r, program, version)
}

func anotherModule(r *rig.Rig) {
	library, dir := clone(r), scratchDir(r)
	onHost(r, dir, "cp", checkoutOf(r)+"/test/e2e/testdata/consumer/main.go", library+"/go.sum", ".")
	onHost(r, dir, "go", "mod", "init", "example.com/consumer")
	onHost(r, dir, "go", "mod", "edit", "-require=gleaner.dev/gleaner@v0.0.0", "-replace=gleaner.dev/gleaner="+library)
	onHost(r, dir, "env", "CGO_ENABLED=0", "go", "build", "-mod=mod", "-trimpath", "-ldflags=-s -w")
	program := copyToNode(r, dir+"/consumer")
	r.Sh(`chmod +x "$1"`, program)

	p := r.Start(rig.NewPod("asleep"))
	consumer, err := r.Spawn(r.Ctx, program, r.Kubeconfig, r.Name)
	r.Must(err)
	r.Cleanup(func() { _ = consumer.Signal(syscall.SIGKILL) })
	awaitLine := func(line string) {
		r.Eventually("the program prints "+line, func() error {
			return rig.Want(strings.Contains(consumer.Output(), line+"\n"), "it printed:\n%s", consumer.Output())
		})
	}
	awaitLine("added " + p.Name + " HP")
	p.Label("BE")
	awaitLine("updated " + p.Name + " BE")
}
