package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// allPodsWait is for a list that may hold all of a large cluster's pods.
const allPodsWait = 2 * time.Minute

type hpa struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		ScaleTargetRef audit.Workload
		Metrics        []hpaMetric
	}
}

type hpaMetric struct {
	Resource, ContainerResource struct {
		Name   string
		Target struct{ Type string }
	}
}

func (m hpaMetric) onUtilization() bool {
	return m.Resource.Target.Type == "Utilization" || m.ContainerResource.Target.Type == "Utilization"
}

// onCPU needs no case for an HPA without metrics: the API server fills in CPU.
func (m hpaMetric) onCPU() bool { return m.Resource.Name == "cpu" || m.ContainerResource.Name == "cpu" }

type vpa struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		TargetRef      audit.Workload
		UpdatePolicy   struct{ UpdateMode string }
		ResourcePolicy struct{ ContainerPolicies []containerPolicy }
	}
}

type containerPolicy struct {
	ContainerName, Mode string
	// ControlledResources is nil for the default, which is CPU and memory.
	ControlledResources []string
}

// policyOf follows a container's own policy, or else the one for "*", or else the default.
func (v vpa) policyOf(c podtracker.Container) (policy containerPolicy) {
	for _, p := range v.Spec.ResourcePolicy.ContainerPolicies {
		if p.ContainerName == c.Name || p.ContainerName == "*" && policy.ContainerName == "" {
			policy = p
		}
	}
	return policy
}

func (v vpa) sizes(c podtracker.Container, resource string) bool {
	policy := v.policyOf(c)
	controlled := policy.ControlledResources == nil || slices.Contains(policy.ControlledResources, resource)
	return c.Kind == podtracker.Regular && policy.Mode != "Off" && controlled
}

func (v vpa) onCPU(c podtracker.Container) bool { return v.sizes(c, "cpu") }

func (v vpa) onAny(c podtracker.Container) bool { return v.sizes(c, "cpu") || v.sizes(c, "memory") }

// updates is true by default. The updater acts on each pod whose request is below its recommendation,
// and 0 always is.
func (v vpa) updates(c podtracker.Container) bool {
	return v.onAny(c) && v.Spec.UpdatePolicy.UpdateMode != "Initial"
}

// vpaHarm is a way in which a VPA that is not switched off can harm a BE pod.
type vpaHarm struct {
	placedOnly bool
	does       func(vpa, podtracker.Container) bool
	harm, fix  string
}

func (d *doctor) vpaHarms(ctx context.Context, f *findings) []vpaHarm {
	harms := []vpaHarm{
		{false, vpa.onCPU, "sizes the CPU of BE pods by what services leave them, and not by what they need",
			"set controlledResources: [memory], or make the pods HP"},
		{
			true, vpa.updates,
			"evicts or resizes placed pods again and again, since their requests of 0 stay below its recommendation",
			"set updateMode: Initial",
		},
	}
	if config := d.reinvokedVPAWebhook(ctx, f); config != "" {
		harms = append(harms, vpaHarm{
			true, vpa.onAny,
			"is called again after the rewrite, " +
				"so it gives placed pods a real request, and can lower their limits to that",
			"set reinvocationPolicy: Never in the MutatingWebhookConfiguration " + config,
		})
	}
	return harms
}

// reinvokedVPAWebhook returns the name of the configuration that has VPA's webhook called a second time, or "".
func (d *doctor) reinvokedVPAWebhook(ctx context.Context, f *findings) string {
	type configuration struct {
		Metadata struct{ Name string }
		Webhooks []struct{ Name, ReinvocationPolicy string }
	}
	path := kube.Path("admissionregistration.k8s.io/v1", "", "mutatingwebhookconfigurations")
	configs, err := kube.List[configuration](ctx, d.api, path, metav1.ListOptions{})
	if err != nil {
		f.unread("list mutating webhooks", err)
	}
	for _, config := range configs {
		for _, webhook := range config.Webhooks {
			if webhook.Name == "vpa.k8s.io" && webhook.ReinvocationPolicy == "IfNeeded" {
				return config.Metadata.Name
			}
		}
	}
	return ""
}

func (d *doctor) checkHPAs(ctx context.Context, f *findings) {
	path := kube.Path("autoscaling/v2", d.scope, "horizontalpodautoscalers")
	hpas, err := kube.List[hpa](ctx, d.api, path, metav1.ListOptions{})
	if err != nil {
		f.unread("list HorizontalPodAutoscalers", err)
		return
	}
	for _, h := range hpas {
		listed := true
		if slices.ContainsFunc(h.Spec.Metrics, hpaMetric.onCPU) {
			listed = d.warnOfScaled(f, h.Metadata, h.Spec.ScaleTargetRef, func(podtracker.Pod) bool { return true },
				"scales BE pods on their CPU use, which follows the node's spare CPU and not their demand",
				"scale on the backlog, such as a queue's length, or make the pods HP")
		} else if slices.ContainsFunc(h.Spec.Metrics, hpaMetric.onUtilization) {
			rewritten := func(p podtracker.Pod) bool { return p.BatchMemory > p.MemoryRequest }
			listed = d.warnOfScaled(f, h.Metadata, h.Spec.ScaleTargetRef, rewritten,
				"scales on a share of the memory request, which the rewrite has taken from its pods",
				"give it a target of the type AverageValue")
		}
		if !listed {
			return
		}
	}
	f.otherwise("no HPA" + d.inScope() + " scales BE pods on CPU")
}

func (d *doctor) checkVPAs(ctx context.Context, f *findings) {
	path := kube.Path("autoscaling.k8s.io/v1", d.scope, "verticalpodautoscalers")
	vpas, err := kube.List[vpa](ctx, d.api, path, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		f.add(OK, "the cluster has no VPA", "")
		return
	} else if err != nil {
		f.unread("list VerticalPodAutoscalers", err)
		return
	}
	harms := d.vpaHarms(ctx, f)
	for _, v := range slices.DeleteFunc(vpas, func(v vpa) bool { return v.Spec.UpdatePolicy.UpdateMode == "Off" }) {
		for _, h := range harms {
			harmed := func(p podtracker.Pod) bool {
				affected := func(c podtracker.Container) bool { return h.does(v, c) }
				return (p.AsksForBatch() || !h.placedOnly) && slices.ContainsFunc(p.Containers, affected)
			}
			if !d.warnOfScaled(f, v.Metadata, v.Spec.TargetRef, harmed, h.harm, h.fix) {
				return
			}
		}
	}
	f.otherwise("no VPA" + d.inScope() + " sizes the CPU of BE pods, or harms placed ones")
}

// warnOfScaled names the BE pods of an autoscaler's target that it harms.
// It returns false if the pods cannot be listed.
func (d *doctor) warnOfScaled(
	f *findings, scaler metav1.ObjectMeta, target audit.Workload, harmed func(podtracker.Pod) bool, harm, fix string,
) bool {
	pods, err := d.bePods()
	var names []string
	for _, pod := range pods[scaler.Namespace] {
		if target.Owns(pod.Owner) && harmed(pod) {
			names = append(names, pod.Name)
		}
	}
	if err != nil {
		f.unread("list pods", err)
	} else if len(names) > 0 {
		f.add(Warning, fmt.Sprintf("%s/%s %s: %s", scaler.Namespace, scaler.Name, harm, excerpt.Names(names)), fix)
	}
	return err == nil
}

// listBEPods returns the BE pods in view, by namespace, as the agents class them.
func (d *doctor) listBEPods(ctx context.Context) (map[string][]podtracker.Pod, error) {
	options := podtracker.Options{Rules: d.config.Rules, Namespace: d.scope}
	if d.Host != nil {
		options.Node = d.Host.Node
	}
	tracker, err := podtracker.New(d.Cluster, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := kube.WithTimeout(ctx, max(d.Timeout, allPodsWait))
	defer cancel()
	if err := tracker.Load(ctx); err != nil {
		return nil, errors.Unwrap(err) // The finding says what was asked for.
	}
	pods := map[string][]podtracker.Pod{}
	for _, pod := range tracker.Snapshot().Pods {
		if pod.Class == podtracker.BE {
			pods[pod.Namespace] = append(pods[pod.Namespace], pod)
		}
	}
	return pods, nil
}
