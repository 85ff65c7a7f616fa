package e2e

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	optOutLabel = `gleaner.dev/reclaim: "false"`
	smallPod    = `requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 10m, memory: 32Mi}`
)

// placingOwner has a namespace that is opted in.
func placingOwner(r *rig.Rig, name string) owner {
	o := ownerOf(r, name)
	r.Cleanup(func() { clearNamespace(r, name) })
	r.OptIn(name)
	return o
}

// asAdmin explains something of the owner's, with the rights that the owner lacks.
func (o owner) asAdmin(subject string) []string {
	return plugin(o.r, "explain", subject, "-n", o.namespace)
}

func containerWith(resources string) string {
	return `containers: [{name: main, image: "` + node.WorkloadImage + `", resources: {` + resources + `}}]`
}

func replaceOnce(r *rig.Rig, text, old, replacement string) string {
	r.Helper()
	r.Must(rig.Want(strings.Count(text, old) == 1, "%q is not once in:\n%s", old, text))
	return strings.Replace(text, old, replacement, 1)
}

// containerPolicy demands something of each container in a namespace.
func containerPolicy(name, namespace, demand, message string) string {
	return fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "object.spec.containers.all(c, %[3]s)", message: %[4]q}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {
  policyName: %[1]s, validationActions: [Deny],
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}}}}
`, name, namespace, demand, message)
}

func policyRefusesTheRewrite(r *rig.Rig) {
	installPlacement(r)
	least, equal := placingOwner(r, "least"), placingOwner(r, "equal")
	// The first message gives nothing away, so only a dry run can tell.
	applyYAML(r, containerPolicy("least", "least", "quantity(c.resources.requests.cpu).compareTo(quantity('10m')) >= 0",
		"see rule 7")+
		containerPolicy("equal", "equal", "c.resources.requests.memory == c.resources.limits.memory",
			"requests must equal limits"))
	const blamed = `The ValidatingAdmissionPolicy '%s' refuses what Gleaner's rewrite makes of the pod`
	least.sees("is warned before any Job", plugin(r, "doctor"), true,
		`^admission +warn .*`+fmt.Sprintf(blamed, "least")+`.*\(in namespace least\)`,
		`^admission +warn .*`+fmt.Sprintf(blamed, "equal"))

	least.apply(workload("Job", "sound", "", labelBE, containerWith(smallPod)) +
		workload("Job", "tiny", "", labelBE, containerWith("requests: {cpu: 1m}")))
	equal.apply(workload("Deployment", "sound", "", labelBE, containerWith(smallPod)))
	least.sees("learns the cause", least.gleaner("explain", "job/sound"), true,
		`^Pending: .*see rule 7. `+fmt.Sprintf(blamed, "least")+`.*\n +Fix: .*`+optOutLabel)
	least.sees("is blamed for its own mistake", least.gleaner("explain", "job/tiny"), true,
		`^Pending: .*see rule 7\n +Fix: fit the pod`)
	equal.sees("learns the cause", equal.gleaner("explain", "deployment/sound"), true,
		`^Pending: .*`+fmt.Sprintf(blamed, "equal"))
	r.Must(prints(r, plugin(r, "doctor"), true, `^admission +warn .*\(in Job least/sound\)`,
		`^admission +warn .*\(in ReplicaSet equal/sound-`))

	r.Logf("the opt-out works")
	equal.apply(workload("Job", "out", "", labelBE+", "+optOutLabel, containerWith(smallPod)))
	equal.sees("has a pod", equal.kubectl("get", "pods", "-l", "app=out"), true, `^out-`)

	r.Logf("a reader who may not try a pod goes by the message")
	r.Kube("-n", "equal", "delete", "rolebinding", "owner")
	r.Kube("-n", "equal", "create", "rolebinding", "owner", "--clusterrole=view", "--serviceaccount=equal:owner")
	equal.sees("is told the likely cause", equal.gleaner("explain", "deployment/sound"), true,
		`^Pending: .*'equal' probably refuses what Gleaner's rewrite`)

	r.Logf("the exemption works, as it is printed")
	advice, err := r.Run(r.Ctx, least.gleaner("explain", "job/sound")...)
	r.Must(err)
	exemption := regexp.MustCompile(`\{name: [^}]*\}`).FindString(advice)
	for _, policy := range []string{"least", "equal"} {
		r.Kube("patch", "validatingadmissionpolicy", policy, "--type=merge", "-p", "spec: {matchConditions: ["+exemption+"]}")
	}
	least.sees("is warned no more", plugin(r, "doctor"), true, `^admission +ok`)
	least.apply(workload("Job", "again", "", labelBE, containerWith(smallPod)))
	least.sees("has a placed pod", least.kubectl("get", "pods", "-l", "app=again", "-o=yaml"), true,
		`priorityClassName: `+podtracker.PlacedPriorityClass)
	_, err = tryPod(r, "least", rig.NewPod("service").CPU(1, 0).Pod)
	expect(r, strings.Contains(fmt.Sprint(err), "see rule 7"), "the policy no longer holds for a service: %v", err)
}

func placedPodWaits(r *rig.Rig) {
	installPlacement(r)
	o := placingOwner(r, "waiting")
	job := func(name, labels, requests string) string {
		return workload("Job", name, "", labels, containerWith("requests: {"+requests+"}"))
	}
	o.apply(job("small", labelBE, "cpu: 10m, memory: 32Mi") + job("huge", labelBE, "cpu: 500, memory: 32Mi"))
	awaitRunning(r, "waiting", 1)
	o.sees("learns that it is too large", o.asAdmin("job/huge"), true,
		`^Pending: .*It asks for 500000m of CPU and 32Mi of memory. `+
			`The largest offers are \d+m .* No node could ever hold it.*\n +Fix: ask for less`)
	o.sees("gets the ask and the way out", o.gleaner("explain", "job/huge"), true,
		`^Pending: .*It asks for 500000m .* right to list nodes.*\n +Fix: .*`+optOutLabel)

	r.Kube("cordon", r.Name)
	r.Cleanup(func() { r.Kube("uncordon", r.Name) })
	o.apply(job("late", labelBE, "cpu: 10m, memory: 32Mi"))
	o.sees("learns of the cordon", o.asAdmin("job/late"), true,
		`^Pending: .*\n +Fix: no node offers gleaner.dev/batch-cpu now: on `+r.Name+`, the node is cordoned.*`+optOutLabel)
	o.sees("learns of it from the doctor", plugin(r, "doctor"), true,
		`^placement +warn +no gleaner.dev/batch-cpu is offered: the node is cordoned`,
		`^pending +warn .*waiting/late-.*\n +Fix: .*the node is cordoned`)
	lacks(r, plugin(r, "doctor"), `^placement +ok`)

	r.Kube("uncordon", r.Name)
	o.sees("learns that services go first", o.asAdmin("job/late"), true, `Fix: .*just been uncordoned`)
	o.apply(job("out", labelBE+", "+optOutLabel, "cpu: 10m, memory: 32Mi"))
	o.sees("takes the way out", o.gleaner("explain", "job/out"), true, `^State: +Running`)
}

func serviceWaitsForASlot(r *rig.Rig) {
	const maxPods = 8
	reconfigureKubelet(r, fmt.Sprint("maxPods: ", maxPods))
	installPlacement(r)
	o := placingOwner(r, "slots")
	applyYAML(r, "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, "+
		"value: 100, preemptionPolicy: Never}")
	// The finalizer keeps the pod in view after it has been preempted.
	placed := r.Start(o.own(rig.NewPod("placed").BE().CPU(10, 0)).With(func(s rig.Spec) {
		s.Finalizers = []string{"example.com/kept"}
	}))
	r.Cleanup(func() { r.Kube("-n", "slots", "patch", "pod", placed.Name, "-p", `{"metadata":{"finalizers":null}}`) })
	free := maxPods - len(r.PodsIn("", corev1.PodRunning))
	r.Job("slots", "services", int32(free), rig.NewPod(""))
	awaitRunning(r, "slots", free+1)

	polite := r.Create(o.own(rig.NewPod("polite")).With(func(s rig.Spec) { s.Spec.PriorityClassName = "polite" }))
	o.sees("learns who holds the slots", o.asAdmin(polite.Name), true,
		`^Pending: .*Too many pods.*\n +Fix: placed best-effort pods hold 1 of the pod slots.*Never`)
	r.Must(prints(r, o.gleaner("explain", polite.Name), true, `Fix: best-effort pods may hold the pod slots`))
	r.Remove(polite)

	r.Start(o.own(rig.NewPod("service")))
	o.sees("learns of the preemption", o.gleaner("explain", placed.Name), true,
		`^Evicted: .*Preempted.*\n +Fix: a placed pod is preempted.*`+optOutLabel)
	last := r.Create(o.own(rig.NewPod("last")))
	o.sees("learns that services hold them all", o.asAdmin(last.Name), true, `Fix: no best-effort pod holds a pod slot`)
}

func doctorOnPlacementsObjects(r *rig.Rig) {
	installPlacement(r)
	o := placingOwner(r, "classless")
	o.apply(workload("Job", "by-hand", "", "", containerWith("limits: {gleaner.dev/batch-cpu: 10}")))
	o.sees("finds a placed pod with a service's priority", plugin(r, "doctor"), true,
		`^placement +warn +placed pods have a service's priority.*classless/by-hand-`)
	clearNamespace(r, o.namespace)
	r.Kube("delete", "priorityclass", podtracker.PlacedPriorityClass)
	r.Kube("delete", "mutatingadmissionpolicybinding", "gleaner-presence")
	o.sees("misses both", plugin(r, "doctor"), false,
		`^placement +fail +there is no PriorityClass gleaner-best-effort`,
		`^placement +fail +.*gleaner-presence or its binding is missing`)
	helmInstall(r, r.Manifest("chart"), "--set=placement.enabled=true")
	lacks(r, plugin(r, "doctor"), `PriorityClass|gleaner-presence`)

	r.Kube("wait", "node/"+r.Name, `--for=jsonpath={.status.allocatable.gleaner\.dev/agent}=1`)
	r.Kube("-n", rig.AgentNamespace, "delete", "daemonset", "gleaner")
	r.AwaitNoAgent()
	o.sees("finds what is left", plugin(r, "doctor"), false,
		`^leftovers +warn +no agent runs, .*priorityclasses/gleaner-best-effort, `+
			`mutatingadmissionpolicies/gleaner-presence, .*/gleaner-placement\n +Fix: .*deploy/placement.yaml`,
		`^leftovers +warn +the kubelet still lists gleaner.dev/agent.*\n +Fix: wait .* five minutes`)
}
