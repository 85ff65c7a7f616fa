package podtracker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"gleaner.dev/gleaner/internal/kube"
)

// Options choose the pods to follow. The zero value follows every pod in the cluster.
type Options struct {
	// Node, Namespace and Selector are applied by the API server.
	Node      string
	Namespace string
	Selector  labels.Selector
	// NamePattern is applied by the tracker.
	NamePattern *regexp.Regexp
	// Rules are in force until [Tracker.SetRules].
	Rules Rules
	// Logger gets warnings about pods and about the watch. Nil discards them.
	Logger *slog.Logger
	// NoPodWarnings leaves the logger only those about the watch.
	NoPodWarnings bool
}

// narrow has the API server choose the pods. It leaves out those that have finished, which saves the
// last few events of each Job.
func (o Options) narrow(list *metav1.ListOptions) {
	wanted := []fields.Selector{
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
	}
	if o.Node != "" {
		wanted = append(wanted, fields.OneTermEqualSelector("spec.nodeName", o.Node))
	}
	list.FieldSelector = fields.AndSelectors(wanted...).String()
	if o.Selector != nil {
		list.LabelSelector = o.Selector.String()
	}
}

// choose applies the selector once more, because one that matches nothing cannot be sent to the
// API server: its text is empty, like that of one that matches everything.
func (o Options) choose(pod *corev1.Pod) bool {
	return (o.NamePattern == nil || o.NamePattern.MatchString(pod.Name)) &&
		(o.Selector == nil || o.Selector.Matches(labels.Set(pod.Labels)))
}

// Tracker follows pods. Its methods are safe for concurrent use.
type Tracker struct {
	options  Options
	source   *cache.ListWatch
	informer cache.Controller

	mu          sync.Mutex
	rules       Rules
	pods        map[types.UID]*Pod
	traits      map[types.UID]*traits
	warned      map[types.UID][]string
	subscribers map[*subscriber]struct{}
}

// New returns a tracker, which needs to list and watch pods. It does nothing before [Tracker.Start],
// [Tracker.Run] or [Tracker.Load]: call one of them, once.
func New(config *rest.Config, options Options) (*Tracker, error) {
	client, err := kube.NewClient(config, corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	source := cache.NewFilteredListWatchFromClient(client, "pods", options.Namespace, options.narrow)
	t := &Tracker{
		options:     options,
		source:      source,
		rules:       options.Rules,
		pods:        map[types.UID]*Pod{},
		traits:      map[types.UID]*traits{},
		warned:      map[types.UID][]string{},
		subscribers: map[*subscriber]struct{}{},
	}
	_, t.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ReportOutages(source, "pods", options.Logger),
		ObjectType:    &corev1.Pod{},
		Transform:     t.strip,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(now any) { t.replace(nil, podIn(now)) },
			UpdateFunc: func(before, now any) { t.replace(podIn(before), podIn(now)) },
			DeleteFunc: func(before any) { t.replace(podIn(before), nil) },
		},
	})
	return t, nil
}

// Run follows the pods until ctx ends. While the API server is away, the last state stands.
func (t *Tracker) Run(ctx context.Context) { t.informer.RunWithContext(ctx) }

// WaitForSync returns once the first complete list is in, or with an error when ctx ends.
func (t *Tracker) WaitForSync(ctx context.Context) error {
	if !cache.WaitForCacheSync(ctx.Done(), t.informer.HasSynced) {
		return fmt.Errorf("wait for the list of pods: %w", context.Cause(ctx))
	}
	return nil
}

// cached is what the informer stores in place of a whole pod.
type cached struct {
	metav1.ObjectMeta
	pod    *Pod // nil if the pod has finished, or is filtered out
	traits *traits
}

func (t *Tracker) strip(object any) (any, error) {
	in, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	return t.cachedOf(in), nil
}

func (t *Tracker) cachedOf(in *corev1.Pod) *cached {
	meta := metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace, UID: in.UID, ResourceVersion: in.ResourceVersion}
	out := &cached{ObjectMeta: meta}
	finished := in.Status.Phase == corev1.PodSucceeded || in.Status.Phase == corev1.PodFailed
	if !finished && t.options.choose(in) {
		out.pod = convert(in)
		out.traits = traitsOf(in)
	}
	return out
}

// podIn unwraps an informer's object. The pod's UID is kept even where the pod itself is nil.
func podIn(object any) *cached {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	entry, _ := object.(*cached)
	return entry
}

// replace records that the pod of one name changed. Its UID changes if it was made again.
func (t *Tracker) replace(before, now *cached) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before != nil && (now == nil || now.pod == nil || now.UID != before.UID) {
		t.set(before.UID, nil)
	}
	if now != nil && now.pod != nil {
		t.traits[now.UID] = now.traits
		t.set(now.UID, t.classed(now.pod))
	}
}

func (t *Tracker) set(uid types.UID, pod *Pod) {
	if reflect.DeepEqual(t.pods[uid], pod) {
		return
	}
	if pod == nil {
		delete(t.pods, uid)
		delete(t.traits, uid)
		delete(t.warned, uid)
	} else {
		t.pods[uid] = pod
		t.warn(pod)
	}
	for s := range t.subscribers {
		s.note(uid, pod)
	}
}

func (t *Tracker) warn(pod *Pod) {
	var warning string
	switch {
	case t.options.NoPodWarnings:
	case pod.Rule == UnknownLabel:
		warning = "the value of " + ClassLabel + " is not BE, best-effort or HP; the pod counts as HP"
	case pod.Class == BE && pod.Request > 0:
		warning = "a best-effort pod requests CPU: the scheduler reserves it, but the request is not honoured"
	}
	if warning != "" && !slices.Contains(t.warned[pod.UID], warning) {
		t.warned[pod.UID] = append(t.warned[pod.UID], warning)
		t.options.Logger.Warn(warning, "pod", pod.Namespace+"/"+pod.Name, "request", pod.Request)
	}
}

// Snapshot is the tracked pods at one moment.
type Snapshot struct {
	// Pods is sorted by namespace and name.
	Pods []Pod
	// HP and BE count the pods of each class.
	HP, BE int
}

// Snapshot returns the pods as they are now.
func (t *Tracker) Snapshot() Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshot := Snapshot{Pods: make([]Pod, 0, len(t.pods))}
	for _, pod := range t.sorted() {
		snapshot.Pods = append(snapshot.Pods, *pod)
		if pod.Class == BE {
			snapshot.BE++
		} else {
			snapshot.HP++
		}
	}
	return snapshot
}

func (t *Tracker) sorted() []*Pod { return slices.SortedFunc(maps.Values(t.pods), byName) }

func byName(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Start follows the pods in the background until ctx ends, and returns once the first complete list
// is in. Where [Tracker.Run] keeps trying, Start returns the error of an API server that refuses,
// or cannot be reached. Later outages are ridden out, and logged.
func (t *Tracker) Start(ctx context.Context) error {
	if verb, err := kube.TryWatch(ctx, t.source, ""); err != nil {
		return fmt.Errorf("%s pods: %w", verb, err)
	}
	go t.Run(ctx)
	return t.WaitForSync(ctx)
}

// Load reads the pods once, page by page, and follows nothing. It needs only to list pods.
func (t *Tracker) Load(ctx context.Context) error {
	pages := pager.New(t.source.ListWithContext)
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if pod, ok := item.(*corev1.Pod); ok {
			t.replace(nil, t.cachedOf(pod))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	return nil
}
