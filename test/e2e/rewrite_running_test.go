package e2e

import (
	"fmt"
	"maps"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func quotaAndDownwardAPI(r *rig.Rig) {
	installPlacement(r)
	teamNamespace(r, "budgeted")
	r.OptIn("budgeted")
	page, err := os.ReadFile("../../docs/rewrite.md")
	r.Must(err)
	_, budget, _ := strings.Cut(string(page), "# A team's budget\n")
	budget, _, _ = strings.Cut(budget, "```")
	_, err = r.Kubectl(r.Ctx, budget, "-n", "budgeted", "create", "-f", "-")
	r.Must(err)
	r.Kube("-n", "budgeted", "wait", "resourcequota", "--all", "--for=jsonpath={.status.used}")

	field := func(name, resource string) corev1.EnvVar {
		return corev1.EnvVar{
			Name: name, ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: resource}},
		}
	}
	spec := rig.NewPod("reads").BE().CPU(100, 1000).Memory(64*units.MiB, 128*units.MiB).With(in("budgeted"))
	spec.Main().Env = []corev1.EnvVar{field("A", "requests.cpu"), field("B", "requests.memory"), field("C", "limits.cpu"),
		field("D", "limits.memory"), {
			Name: "E", ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + originalRequests + "']"},
			},
		}}
	p := r.Create(spec)
	awaitRunning(r, "budgeted", 1)
	seen := r.Kube("-n", "budgeted", "exec", p.Name, "--", "sh", "-c", `echo "$A $B $C $D $E"`)
	expect(r, seen == `1 67108864 1 134217728 {"main":{"cpu":"100m","memory":"64Mi"}}`+"\n", "the pod reads %q", seen)
	limit, err := r.MemoryValue(p.State().Main().Dir, r.Pick("memory.limit_in_bytes", "memory.max"))
	expect(r, limit == 128*units.MiB, "its memory limit is %v: %v", limit, err)

	used := r.Kube("-n", "budgeted", "get", "resourcequota", "-o=jsonpath={.items[0].status.used}")
	expect(r, used == `{"requests.cpu":"0","requests.gleaner.dev/batch-cpu":"100","requests.gleaner.dev/`+
		`batch-memory":"64Mi"}`, "the quota counts %s", used)
	for _, c := range []struct {
		spec    rig.Spec
		refusal string
	}{
		{rig.NewPod("within").BE().CPU(39_900, 0), ""},
		{rig.NewPod("beyond").BE().CPU(39_901, 0), "requests.gleaner.dev/batch-cpu"},
		{rig.NewPod("large").BE().CPU(100, 0).Memory(160*units.GiB, 0), "requests.gleaner.dev/batch-memory"},
		{rig.NewPod("service").CPU(5000, 0), "requests.cpu"},
	} {
		_, err := tryPod(r, "budgeted", c.spec.Pod)
		expect(r, (err == nil) == (c.refusal == "") && strings.Contains(fmt.Sprint(err), c.refusal),
			"%s gives %v", c.spec.GenerateName, err)
	}
}

// programReadsItsRequests holds what a placed pod reads against what the kubelet tells the same pod when it is not
// rewritten.
func programReadsItsRequests(r *rig.Rig) {
	rewritingNamespace(r, "reading")
	// On a busy machine an offer can take minutes. A kubelet passes over a resource that its Node lacks, so the pods are
	// bound by hand.
	r.Undeploy()
	// Every container prints its variables and the files of both volumes.
	const report = `env | grep ^READ_; cd /; grep -H . plain/* projected/* | tr : =; echo END=yes`
	var env, files []string
	for resource, divisors := range map[string]string{
		"requests.cpu": "0 1 1m", "requests.memory": "0 1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei",
		"limits.cpu": "1 1m", "limits.memory": "1 1Mi", "requests.ephemeral-storage": "1Mi",
	} {
		for divisor := range strings.FieldsSeq(divisors) {
			for _, container := range []string{"", "init", "sidecar", "main", "bare"} {
				name := strings.Join([]string{"READ", resource, divisor, container}, "_")
				name = strings.NewReplacer(".", "_", "-", "_").Replace(name)
				ref := fmt.Sprintf("resourceFieldRef: {resource: %s, divisor: '%s', containerName: '%s'}", resource,
					divisor, container)
				env = append(env, fmt.Sprintf("{name: %s, valueFrom: {%s}}", name, ref))
				if container != "" {
					files = append(files, fmt.Sprintf("{path: %s, %s}", name, ref))
				}
			}
		}
	}
	env = append(env, "{name: READ_expanded, value: '$(READ_requests_memory_1Mi_)MiB'}")
	container := func(name, fields, then string) string {
		return fmt.Sprintf(`{name: %s, %s, command: [sh, -c, '%s; %s'], imagePullPolicy: Never, env: [%s],
			volumeMounts: [{name: plain, mountPath: /plain}, {name: projected, mountPath: /projected}]}`, name, fields, report,
			then, strings.Join(env, ", "))
	}
	const stay = "exec workload sleep"
	items := "{items: [" + strings.Join(files, ", ") + "]}"
	placed := rewriteCase{spec: `
		volumes: [{name: plain, downwardAPI: ` + items +
		`}, {name: projected, projected: {sources: [{configMap: {name: none, optional: true}}, {downwardAPI: ` +
		items + `}]}}],
		initContainers: [` + container("init", "resources: {requests: {cpu: 21m, memory: 0.01Gi}}", "true") + `,
			` + container("sidecar", "restartPolicy: Always, resources: {limits: {cpu: 100m, memory: 33M}}", stay) + `],
		containers: [` + container("bare", "resources: {}", stay) + `,
			` + container("main",
		"resources: {requests: {cpu: 11m, memory: 67108865, ephemeral-storage: 5Mi}, limits: {cpu: 1500m, memory: 1Gi}}",
		stay) + `]`,
	}.pod(r)
	for _, containers := range [][]corev1.Container{placed.Spec.InitContainers, placed.Spec.Containers} {
		for i := range containers {
			containers[i].Image = node.WorkloadImage
		}
	}
	pods := map[string]*corev1.Pod{"placed": placed, "ordinary": optedOut(placed)}
	for name, pod := range pods {
		pod.Name = name
		pod.Spec.SchedulerName = "none"
		stored, err := r.Client.CoreV1().Pods("reading").Create(r.Ctx, pod, metav1.CreateOptions{})
		r.Must(err)
		expect(r, (requestsOf(stored) != "") == (name == "placed"), "the %s pod has %q", name, requestsOf(stored))
		bindByHand(r, "reading", name)
	}
	awaitRunning(r, "reading", len(pods))
	for name := range pods {
		debug := strings.ReplaceAll(container("debug", "image: '"+node.WorkloadImage+"'", "true"), "\t", " ")
		r.Kube("-n", "reading", "patch", "pod", name, "--subresource=ephemeralcontainers",
			"--patch=spec: {ephemeralContainers: ["+debug+"]}")
	}

	for _, container := range []string{"init", "sidecar", "main", "bare", "debug"} {
		got, want := printedValues(r, "placed", container), printedValues(r, "ordinary", container)
		expect(r, len(want) == len(env)+2*len(files)+1 && want["plain/READ_requests_memory_1Mi_main"] == "65",
			"the ordinary pod's %s reads %v", container, want)
		maps.DeleteFunc(want, func(name, value string) bool { return got[name] == value })
		for name, value := range want {
			r.Errorf("%s reads %q for %s, and not %q", container, got[name], name, value)
		}
	}
}

// printedValues returns the lines NAME=VALUE that a container in the namespace "reading" has printed.
func printedValues(r *rig.Rig, pod, container string) map[string]string {
	values := map[string]string{}
	r.Eventually(container+" of the "+pod+" pod has printed all", func() error {
		log, err := r.Client.CoreV1().Pods("reading").GetLogs(pod, &corev1.PodLogOptions{Container: container}).DoRaw(r.Ctx)
		if err != nil || !strings.HasSuffix(string(log), "END=yes\n") {
			return rig.Want(false, "it has printed %q: %v", log, err)
		}
		for line := range strings.FieldsSeq(string(log)) {
			name, value, _ := strings.Cut(line, "=")
			values[name] = value
		}
		return nil
	})
	return values
}
