package node_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
	"gleaner.dev/gleaner/test/workload/report"
)

var (
	kind          = flag.String("kind", string(node.Namespace), "the kind of node to test")
	kubernetes    = flag.String("kubernetes", "", "1.34 or 1.37, in place of the kind's default")
	oldKernel     = flag.Bool("old-kernel", false, "test a virtual node with Linux 6.1")
	oldContainerd = flag.Bool("old-containerd", false, "test a node with containerd 1.6")
)

const workloads = `
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: ` + node.SandboxedHandler + `
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      runtimeClassName: sandboxed
      containers:
      - name: server
        image: ` + node.WorkloadImage + `
        args: [serve]
        readinessProbe: {exec: {command: ["true"]}, periodSeconds: 2, timeoutSeconds: 10}
        securityContext: {readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: cgroups, mountPath: /host/cgroup}, {name: runtime, mountPath: /run/containerd}]
      volumes:
      - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
      - {name: runtime, hostPath: {path: /run/containerd}}
`

// A rig is a node with one ready pod.
type rig struct {
	*node.Node
	pod corev1.Pod
}

func TestNode(t *testing.T) {
	options := node.Options{
		Kind: node.Kind(*kind), Kubernetes: node.Version(*kubernetes), OldKernel: *oldKernel, OldContainerd: *oldContainerd,
	}
	r := &rig{Node: nodetest.Start(t, options)}
	if !t.Run("a DaemonSet's pod gets ready", r.startPod) {
		return
	}
	t.Run("the pod serves, and has logs", r.podServes)
	t.Run("the pod reaches the API server and InfluxDB", r.podReachesServers)
	t.Run("an unprivileged pod writes a cgroup file", r.podWritesCgroup)
	t.Run("files and processes", r.filesAndProcesses)
	t.Run("Docker runs a container in a pod's cgroup", r.docker)
	t.Run("a JVM counts the CPUs of its quota", r.java)
	t.Run("containers outlive restarts", r.restarts)
	t.Run("nothing is left after Close", func(t *testing.T) {
		traces := tracesOf(t, r.Layout())
		check(t, r.Close())
		if left := traces.left(); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func (r *rig) startPod(t *testing.T) {
	_, err := r.Kubectl(t.Context(), workloads, "apply", "-f", "-")
	check(t, err)
	eventually(t, "the pod is ready", func() bool {
		pods, err := r.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
		check(t, err)
		if len(pods.Items) == 0 {
			return false
		}
		r.pod = pods.Items[0]
		return len(r.pod.Status.ContainerStatuses) > 0 && r.pod.Status.ContainerStatuses[0].Ready
	})
}

func (r *rig) inPod(t *testing.T, script string) string {
	t.Helper()
	output, err := r.Kubectl(t.Context(), "", "exec", r.pod.Name, "--", "sh", "-ec", script)
	check(t, err)
	return output
}

// podCgroupFile returns the path of the pod's cpu.idle.
func (r *rig) podCgroupFile(t *testing.T) string {
	t.Helper()
	files, err := r.ReadFiles(t.Context(), "/sys/fs/cgroup", "cpu.idle")
	check(t, err)
	for file := range files {
		if strings.Contains(path.Base(path.Dir(file)), "pod"+string(r.pod.UID[:8])) {
			return file
		}
	}
	t.Fatalf("the pod %s has no cgroup among %v", r.pod.UID, files)
	return ""
}

func (r *rig) podServes(t *testing.T) {
	output, err := r.Run(t.Context(), "workload", "load", "-target", r.pod.Status.PodIP, "-rate", "50", "-for", "300ms",
		"-timeout", "10s")
	check(t, err)
	if latency, err := report.Parse(output); err != nil || latency.Lost > 0 || latency.P50 < time.Millisecond {
		t.Errorf("the load gave %+v, %v", latency, err)
	}
	logs, err := r.Kubectl(t.Context(), "", "logs", r.pod.Name)
	if !strings.Contains(logs, "serving on") {
		t.Errorf("the logs are %q, %v", logs, err)
	}
}

func (r *rig) podReachesServers(t *testing.T) {
	// Busybox's TLS is too old, so the pod opens the connection and kubectl tries its credentials.
	server := r.inPod(t, `nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT </dev/null
		printf https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT`)
	token := r.inPod(t, "cat /var/run/secrets/kubernetes.io/serviceaccount/token")
	authority, err := r.Glob(t.Context(), "/var/lib/kubelet/pods/*/volumes/*/*/ca.crt")
	if err != nil || len(authority) != 1 {
		t.Fatalf("the pod's CA files are %v, %v", authority, err)
	}
	if r.Kind == node.Namespace {
		_, err = r.Kubectl(t.Context(), "", "--kubeconfig=/dev/null", "--server", server, "--token", token,
			"--certificate-authority", authority[0], "get", "--raw", "/api/v1/pods")
		if err == nil || !strings.Contains(err.Error(), `"system:serviceaccount:default:default" cannot list`) {
			t.Errorf("listing pods with the pod's token gave %v, want RBAC's refusal", err)
		}
	}

	r.inPod(t, `wget -q -O- --post-data 'probe,from=pod value=1.5,note="hi"' '`+r.InfluxURL+`/write?db=gleaner'`)
	rows, err := r.Influx(t.Context(), `SELECT * FROM probe GROUP BY *`)
	if err != nil || len(rows) != 1 || rows[0]["from"] != "pod" || rows[0]["value"] != "1.5" || rows[0]["note"] != "hi" {
		t.Errorf("InfluxDB holds %v, %v", rows, err)
	}
}

func (r *rig) podWritesCgroup(t *testing.T) {
	file := r.podCgroupFile(t)
	r.inPod(t, "test -S "+node.ContainerdSocket+"; echo 1 >"+strings.Replace(file, "/sys/fs", "/host", 1))
	if got, err := r.ReadFile(t.Context(), file); string(got) != "1\n" {
		t.Errorf("%s holds %q, %v", file, got, err)
	}
	check(t, r.WriteFile(t.Context(), file, []byte("0")))
}

func (r *rig) filesAndProcesses(t *testing.T) {
	if _, err := r.ReadFile(t.Context(), "/run/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a missing file gave %v", err)
	}
	if _, err := r.Dial(t.Context(), "tcp", "127.0.0.1:1"); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("dialing a closed port gave %v", err)
	}
	if output, err := r.Run(t.Context(), "sh", "-c", "echo no >&2; exit 3"); err == nil || output != "no\n" {
		t.Errorf("a failing command gave %q, %v", output, err)
	}

	check(t, r.WriteFile(t.Context(), "/tmp/new/script", []byte("echo started; exec sleep 600")))
	process, err := r.Spawn(t.Context(), "sh", "/tmp/new/script")
	check(t, err)
	eventually(t, "the process prints", func() bool { return process.Output() == "started\n" })
	check(t, process.Signal(syscall.SIGKILL))
	if code, err := process.Wait(t.Context()); code != 128+int(syscall.SIGKILL) {
		t.Errorf("the killed process gave %d, %v", code, err)
	}
}

func (r *rig) docker(t *testing.T) {
	if r.Kind != node.Namespace {
		t.Skip("only the namespace node runs Docker")
	}
	check(t, r.StartDocker(t.Context()))
	parent := "/kubepods/besteffort/pod" + string(r.pod.UID)
	id, err := r.Run(t.Context(), "docker", "run", "--detach", "--network=none", "--cgroup-parent", parent,
		node.WorkloadImage)
	check(t, err)
	procs := path.Join(path.Dir(r.podCgroupFile(t)), strings.TrimSpace(id), "cgroup.procs")
	if got, err := r.ReadFile(t.Context(), procs); len(got) == 0 {
		t.Errorf("%s holds no process: %v", procs, err)
	}
}

func (r *rig) java(t *testing.T) {
	image, err := r.LoadJava(t.Context())
	check(t, err)
	for name, cpus := range map[string]int{"one": 1, "all": r.CPUs} {
		container := corev1.Container{Name: "java", Image: image}
		if name == "one" {
			container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}
			container.Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
		}
		pods := r.Client.CoreV1().Pods("default")
		_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
		check(t, err)
		var logs []byte
		eventually(t, "the JVM prints", func() bool {
			logs, err = pods.GetLogs(name, &corev1.PodLogOptions{}).DoRaw(t.Context())
			return err == nil && len(logs) > 0
		})
		if want := fmt.Sprintf("cpus=%d\n", cpus); string(logs) != want {
			t.Errorf("the pod %s printed %q, want %q", name, logs, want)
		}
	}
}

func (r *rig) restarts(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	const startTime = "cut -d' ' -f22 /proc/1/stat"
	before := r.inPod(t, startTime)

	check(t, r.Service(node.Containerd).Signal(ctx, syscall.SIGSTOP))
	for _, name := range []node.ServiceName{node.Containerd, node.InfluxDB, node.APIServer} {
		check(t, r.Service(name).Restart(ctx))
	}
	if err := r.ReconfigureKubelet(ctx, "maxPods: many"); err == nil || !strings.Contains(err.Error(), "maxPods") {
		t.Errorf("a bad configuration gave %v", err)
	}
	check(t, r.ReconfigureKubelet(ctx, "{maxPods: 42, cpuManagerPolicy: static, reservedSystemCPUs: '0'}"))
	eventually(t, "the node has the new capacity", func() bool {
		got, err := r.Client.CoreV1().Nodes().Get(ctx, r.Name, metav1.GetOptions{})
		return err == nil && got.Status.Capacity.Pods().Value() == 42
	})
	var after string
	eventually(t, "exec works again", func() bool {
		var err error
		after, err = r.Kubectl(ctx, "", "exec", r.pod.Name, "--", "sh", "-c", startTime)
		return err == nil
	})
	if after != before {
		t.Errorf("the container started at tick %s, and now at %s", before, after)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
