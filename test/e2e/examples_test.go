package e2e

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	defaultCPULimit units.Millicores = 500

	limitRange = `---
{apiVersion: v1, kind: LimitRange, metadata: {name: defaults},
 spec: {limits: [{type: Container, defaultRequest: {cpu: 100m, memory: 256Mi}, default: {cpu: 500m, memory: 512Mi}}]}}
`
	resourceQuota = `---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: team},
 spec: {hard: {requests.cpu: 2, requests.memory: 8Gi, limits.cpu: 16, limits.memory: 8Gi}}}
`
)

// examplesIn runs all examples at once in a namespace with some policies, as a user who may edit only that namespace.
func examplesIn(name string, policies ...string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		r.Acting(rig.Launch{Config: rig.NoDelay})
		r.Kube("create", "namespace", name)
		r.Cleanup(func() {
			r.Kube("-n", name, "delete", "deployments,jobs", "--all")
			r.Kube("-n", name, "delete", "pods", "--all", "--now")
			r.Kube("delete", "namespace", name, "--wait=false")
		})
		r.Kube("-n", name, "create", "rolebinding", "developer", "--clusterrole=edit", "--user=developer")
		for _, policy := range policies {
			_, err := r.Kubectl(r.Ctx, policy, "-n", name, "create", "-f", "-")
			r.Must(err)
		}
		r.Eventually("the namespace admits a pod", func() error {
			_, err := r.Kubectl(r.Ctx, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"probe"},"spec":{"containers":[
				{"name":"main","image":"none","resources":{"limits":{"cpu":"100m","memory":"64Mi"}}}]}}`,
				"-n", name, "--as=developer", "create", "--dry-run=server", "-f", "-")
			return err
		})
		r.Kube("-n", name, "--as=developer", "create", "secret", "generic", "ci-runner")

		template := example(r, "spark/executor.yaml")
		_, err := r.Kubectl(r.Ctx, template, "-n", name, "--as=developer", "create", "--dry-run=server", "-f", "-")
		expect(r, err == nil, "the executors' template is refused: %v", err)
		driver := "{apiVersion: v1, kind: Pod, metadata: {name: driver}, spec: {containers: [{name: driver, image: " +
			node.WorkloadImage + "}]}}"
		for what, manifest := range map[string]string{
			"the Job": example(r, "job.yaml"), "the runners": example(r, "ci-runners.yaml"),
			"the executor": sparkPod(r, "executor", template), "the driver": sparkPod(r, "driver", driver),
		} {
			_, err := r.Kubectl(r.Ctx, manifest, "-n", name, "--as=developer", "create", "-f", "-")
			expect(r, err == nil, "%s is refused: %v", what, err)
		}

		var pods []corev1.Pod
		r.Within(30*time.Second, "the Job, two runners, the executor and the driver have pods", func() error {
			list, err := r.Client.CoreV1().Pods(name).List(r.Ctx, metav1.ListOptions{})
			r.Must(err)
			pods = list.Items
			return rig.Want(len(pods) == 5,
				"there are %d:\n%s", len(pods), r.Kube("-n", name, "get", "events", "--field-selector=type=Warning"))
		})
		for _, pod := range pods {
			p := r.PodOf(&pod)
			r.Eventually(p.Name+" runs", p.Running)
			if p.Name != "driver" {
				p.Await("is in the idle class", func(s rig.State) bool { return s.Idle })
			}
			limit := units.Millicores(pod.Spec.Containers[0].Resources.Limits.Cpu().MilliValue())
			expect(r, limit == 0 || limit > defaultCPULimit, "%s can never use more than %v", p.Name, limit)
		}
	}
}

// example returns a file of deploy/examples, with a workload that sleeps for its image and command.
func example(r *rig.Rig, file string) string {
	r.Helper()
	text, err := os.ReadFile(r.Manifest("examples/" + file))
	r.Must(err)
	text = regexp.MustCompile(`(?m)^ +command: .*\n`).ReplaceAll(text, nil)
	return regexp.MustCompile(`(?m)^( +image:) .*`).ReplaceAllString(string(text), "$1 "+node.WorkloadImage)
}

// sparkPod stands in for Spark: it gives a driver or an executor the resources that spark.conf and Spark's defaults ask
// for.
func sparkPod(r *rig.Rig, role, template string) string {
	r.Helper()
	conf := map[string]string{}
	for line := range strings.Lines(example(r, "spark/spark.conf")) {
		if fields := strings.Fields(line); len(fields) == 2 {
			conf[fields[0]] = fields[1]
		}
	}
	memory := resource.MustParse("1408Mi") // A heap of 1 GiB, and the least overhead.
	request := cmp.Or(conf["spark.kubernetes."+role+".request.cores"], conf["spark."+role+".cores"], "1")
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceMemory: memory, corev1.ResourceCPU: resource.MustParse(request)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
	}
	if limit := conf["spark.kubernetes."+role+".limit.cores"]; limit != "" {
		resources.Limits[corev1.ResourceCPU] = resource.MustParse(limit)
	}
	var pod corev1.Pod
	r.Must(yaml.UnmarshalStrict([]byte(template), &pod))
	pod.Spec.Containers[0].Resources = resources
	text, err := yaml.Marshal(pod)
	r.Must(err)
	return string(text)
}
