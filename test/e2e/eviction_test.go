package e2e

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/rig"
)

func areLeftAlone(pods ...*rig.Pod) func() error {
	return func() error {
		for _, p := range pods {
			if object, err := p.Get(); err != nil || object.DeletionTimestamp != nil {
				return cmp.Or(err, rig.Want(false, "%s is being deleted", p.Name))
			}
		}
		return nil
	}
}

func evictionForAnSLO(r *rig.Rig) {
	for name, value := range map[string]string{"lowest": "-30", "lower": "-20", "low": "-10"} {
		r.Kube("create", "priorityclass", name, "--value="+value)
	}
	r.Kube("create", "poddisruptionbudget", "guarded", "--selector=guarded=yes", "--min-available=1")
	helmInstall(r, r.Manifest("chart"), "--set=config.slo.namespaces={default},config.eviction.namespaces={default}",
		"--set=config.eviction.afterViolation=2s,config.eviction.cooldown=3s,config.cpu.admissionDelay=0s")
	class := func(name string) func(rig.Spec) { return func(s rig.Spec) { s.Spec.PriorityClassName = name } }
	// The hog is older than the sleeper, so that only its use can put it first.
	hog := r.Start(rig.NewPod("hog", "spin", "-threads", "1").BE().With(class("low")))
	pods := r.StartAll(
		rig.NewPod("guarded").BE().With(class("lower")).With(func(s rig.Spec) { s.Labels["guarded"] = "yes" }),
		rig.NewPod("service").With(class("lowest")),
		rig.NewPod("elsewhere").BE().With(class("lowest")).With(func(s rig.Spec) { s.Namespace = "kube-public" }),
		rig.NewPod("sleeper").BE().With(class("low")),
	)
	guarded, sleeper := pods[0], pods[3]
	service := r.Serve(r.QoSPod("shop", rig.SLO{Target: 500 * time.Millisecond}))
	agent := r.Deployed()
	agent.AwaitPod(hog, "uses CPU", func(pod stats.Pod) bool { return pod.Use > 0 })
	agent.Ticks(3)
	awaitFeedback(r, agent, "the target is met", func(f stats.Feedback) bool { return f.Slack > 0 })
	defer r.Throughout("no other pod is evicted", areLeftAlone(pods[1], pods[2], service.Pod))()
	r.Must(areLeftAlone(hog, sleeper)())

	stop := r.Throughout("the disruption budget holds", areLeftAlone(guarded))
	service.Delay(time.Second)
	r.Eventually("the node is closed", beEnabledIs(r, "false"))
	awaitEvent(r, guarded.Name, "EvictionBlocked")
	first := awaitEvent(r, hog.Name, "Evicted")
	expect(r, strings.Contains(first.Message, "default/"+service.Name+" has missed its SLO"),
		"the Event says %q", first.Message)
	second := awaitEvent(r, sleeper.Name, "Evicted")
	// Events count in whole seconds.
	gap := second.FirstTimestamp.Sub(first.FirstTimestamp.Time)
	expect(r, gap >= 3*time.Second, "the sleeper went %v after the hog", gap)
	// BE work would soon be cleared of this miss, and no more be evicted for it.
	service.Delay(0)
	awaitFeedback(r, agent, "the service recovers", func(f stats.Feedback) bool { return f.Slack > 0.3 })
	r.Eventually("the hog is gone", hog.Gone)
	r.Must(prints(r, ownerOf(r, "default").gleaner("explain", hog.Name), true, `^State: .* is gone`,
		`^Evicted: .* by gleaner: .*missed its SLO.*\n +Fix: `))
	stop()

	r.Kube("delete", "poddisruptionbudget", "guarded")
	service.Delay(time.Second)
	awaitEvent(r, guarded.Name, "Evicted")
	r.Eventually("the pod is gone", guarded.Gone)
	described := r.Kube("describe", "node", r.Name)
	expect(r, strings.Contains(described, "Evicted default/"+hog.Name), "kubectl describes the node as:\n%s", described)
	noErrorsLogged(r, agent)
}

func evictionForStarvation(r *rig.Rig) {
	agent := r.Acting(rig.Launch{
		Config: "{cpu: {admissionDelay: 0s}, eviction: {namespaces: [default], afterStarvation: 15s}}",
	})
	hungry := r.Start(rig.NewPod("hungry", "spin").BE())
	hungry.AwaitHeld()
	// With one thread for each CPU, other work on the machine can push two together and leave a CPU to the BE pod.
	load := r.Start(rig.NewPod("load", "spin", "-threads", strconv.Itoa(4*r.CPUs)).CPU(r.Size()/2, 0))
	defer r.Throughout("the service is not evicted", areLeftAlone(load))()

	starved := awaitEvent(r, hungry.Name, "Starved")
	evicted := awaitEvent(r, hungry.Name, "Evicted")
	// The wait is longer than a relief, and so spans a gap between two.
	waited := evicted.FirstTimestamp.Sub(starved.FirstTimestamp.Time)
	expect(r, waited >= 15*time.Second && evicted.Type == corev1.EventTypeWarning, "after %v came %v", waited, evicted)
	r.Eventually("the pod is gone", hungry.Gone)
	noErrorsLogged(r, agent)
}
