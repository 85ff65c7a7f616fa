package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

const killedCondition = "gleaner.dev/KilledForMemory"

func conditionPatch(kind, status string) string {
	return fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":%q}]}}`, kind, status)
}

// podConditions has the token that the kubelet gave the agent's pod end another pod.
func podConditions(r *rig.Rig) {
	helmInstall(r, r.Manifest("chart"), "--set=config.eviction.namespaces={default}")
	r.Cleanup(func() { helmUninstall(r) })
	config := rest.AnonymousClientConfig(r.Config)
	config.BearerToken = tokenOf(r, r.Deployed().Pod)
	p := r.Start(rig.NewPod("own").BE())
	r.Must(prints(r, plugin(r, "doctor"), true, `^rbac +ok`, `^policy +ok +the admission policy that confines pod writes`))
	keepWhileTerminating(r, p)
	disruptAs(r, config, p)
}

// podWritesAreConfined tries what the agent's account may and may not write to a pod's status.
func podWritesAreConfined(r *rig.Rig) {
	installObjects(r, "--set=config.eviction.namespaces={default}")
	config := rest.AnonymousClientConfig(r.Config)
	config.BearerToken = playAgent(r)
	client, err := kubernetes.NewForConfig(config)
	r.Must(err)
	// Admission sees a dry run all the same.
	patch := func(pod *corev1.Pod, patch string) error {
		_, err := client.CoreV1().Pods(pod.Namespace).Patch(r.Ctx, pod.Name, types.StrategicMergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		return err
	}
	p := playedPod(r, r.Name, rig.NewPod("own").BE())
	own := p.Object()
	ungranted := playedPod(r, r.Name, rig.NewPod("ungranted").BE().With(in("kube-public"))).Object()
	elsewhere := playedPod(r, secondNode(r), rig.NewPod("elsewhere").BE()).Object()
	disrupted := conditionPatch("DisruptionTarget", "True")

	r.Eventually("another Node's pod is refused", func() error {
		return refusedByPolicy(patch(elsewhere, disrupted), "only the pods of the Node that it runs on")
	})
	r.Must(patch(own, disrupted))
	r.Must(patch(own, conditionPatch(killedCondition, "True")))
	err = patch(ungranted, disrupted)
	expect(r, apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot patch"),
		"outside eviction.namespaces the answer is %v", err)

	keepWhileTerminating(r, p)
	// Without a time, a controller would take the condition for stale.
	r.Kube("patch", "pod", own.Name, "--subresource=status", "-p", fmt.Sprintf(
		`status: {conditions: [{type: DisruptionTarget, status: "True", lastTransitionTime: %q}]}`,
		time.Now().Format(time.RFC3339)))
	p.Delete()
	r.Must(patch(own, disrupted))

	const condition, anything = "no condition but", "nothing of a pod but"
	for refused, why := range map[string]string{
		conditionPatch("Ready", "Unknown"):                                          condition,
		conditionPatch("example.com/gate", "True"):                                  condition,
		conditionPatch("DisruptionTarget", "False"):                                 condition,
		`{"status":{"conditions":[{"type":"Ready","$patch":"delete"}]}}`:            condition,
		`{"status":{"conditions":[{"type":"DisruptionTarget","$patch":"delete"}]}}`: condition,
		`{"status":{"conditions":null}}`:                                            condition,
		`{"status":{"phase":"Unknown"}}`:                                            anything,
		`{"status":{"message":"changed"}}`:                                          anything,
		`{"status":{"startTime":null}}`:                                             anything,
		`{"metadata":{"labels":{"hyperpilot.io/wclass":"HP"}}}`:                     anything,
		`{"metadata":{"annotations":{"note":"x"}}}`:                                 anything,
		`{"metadata":{"finalizers":null}}`:                                          anything,
	} {
		if err := refusedByPolicy(patch(own, refused), why); err != nil {
			r.Errorf("%s: %v", refused, err)
		}
	}
}

// disruptAs has the agent's own code end a pod with that token, after it has tried on an earlier pod of the same name.
func disruptAs(r *rig.Rig, config *rest.Config, p *rig.Pod) {
	r.Helper()
	ctx, stop := context.WithCancel(r.Ctx)
	defer stop()
	node, err := kube.NewNode(config, r.Name)
	r.Must(err)
	r.Must(node.Watch(ctx, slog.New(slog.DiscardHandler)))
	var log strings.Builder
	actor, err := cluster.New(cluster.Options{
		Settings: cluster.Settings{Eviction: cluster.Eviction{Namespaces: []string{"default"}}},
		Cluster:  config, Node: node, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	r.Must(err)
	var running sync.WaitGroup
	running.Go(func() { actor.Run(ctx) })

	kill := memstats.Kill{
		Victim: memstats.Victim{Namespace: "default", Name: p.Name, UID: "earlier", Held: units.GiB}, Time: time.Now(),
		Why: "a service grew",
	}
	actor.Disrupt(kill.Disruption())
	time.Sleep(time.Second)
	untouched := p.Object()
	expect(r, untouched.DeletionTimestamp == nil && !hasCondition(untouched, killedCondition, ""),
		"the kill of another pod left %v", untouched.Status.Conditions)

	kill.UID = untouched.UID
	actor.Disrupt(kill.Disruption())
	r.Eventually("the pod has ended, and keeps its conditions", func() error {
		pod := p.Object()
		ended := pod.Status.Phase != corev1.PodRunning && pod.DeletionTimestamp != nil
		marked := hasCondition(pod, corev1.DisruptionTarget, "") &&
			hasCondition(pod, killedCondition, "because a service grew")
		return rig.Want(ended && marked, "its status is %v", pod.Status)
	})
	stop()
	running.Wait()
	expect(r, log.Len() == 0, "the actor said:\n%s", &log)
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType, says string) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, says)
	})
}
