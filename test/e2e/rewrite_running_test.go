package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

func quotaAndDownwardAPI(r *rig.Rig) {
	installPlacement(r)
	teamNamespace(r, "budgeted")
	r.OptIn("budgeted")
	_, err := r.Kubectl(r.Ctx, docsExample(r, "A team's budget"), "-n", "budgeted", "create", "-f", "-")
	r.Must(err)
	r.Kube("-n", "budgeted", "wait", "resourcequota", "--all", "--for=jsonpath={.status.used}")

	field := func(name, resource string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: resource}}}
	}
	spec := rig.NewPod("reads").BE().CPU(100, 1000).Memory(64*units.MiB, 128*units.MiB).With(in("budgeted"))
	spec.Main().Env = []corev1.EnvVar{field("A", "requests.cpu"), field("B", "requests.memory"), field("C", "limits.cpu"), field("D", "limits.memory"), {
		Name: "E", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + originalRequests + "']"}},
	}}
	p := r.Create(spec)
	awaitRunning(r, "budgeted", 1)
	seen := r.Kube("-n", "budgeted", "exec", p.Name, "--", "sh", "-c", `echo "$A $B $C $D $E"`)
	expect(r, seen == `0 0 1 134217728 {"main":{"cpu":"100m","memory":"64Mi"}}`+"\n", "the pod reads %q", seen)
	limit, err := r.MemoryValue(p.State().Main().Dir, r.Pick("memory.limit_in_bytes", "memory.max"))
	expect(r, limit == 128*units.MiB, "its memory limit is %v: %v", limit, err)

	used := r.Kube("-n", "budgeted", "get", "resourcequota", "-o=jsonpath={.items[0].status.used}")
	expect(r, used == `{"requests.cpu":"0","requests.gleaner.dev/batch-cpu":"100","requests.gleaner.dev/batch-memory":"64Mi"}`, "the quota counts %s", used)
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
		expect(r, (err == nil) == (c.refusal == "") && strings.Contains(fmt.Sprint(err), c.refusal), "%s gives %v", c.spec.GenerateName, err)
	}
}
