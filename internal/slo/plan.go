package slo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// maxScraped is how many pods of a node are scraped at the most. Those are the oldest.
const maxScraped = 16

// queryID stands in for a pod's UID as the key of the PromQL source.
const queryID types.UID = "promql"

const notAllowed = "its namespace is not allowed: add it to slo.namespaces in the agent's config"

// plan is all that decides what a source does. A source starts afresh when its plan changes.
type plan struct {
	// The namespace and pod are empty for the PromQL source.
	namespace, pod, app       string
	target, interval, timeout time.Duration

	// At most one of these three is set. With none, the source waits for its pod to be ready.
	scrape scrapePlan
	query  queryPlan
	// refusal is why the pod is not measured.
	refusal string

	// warning is a likely mistake that does not keep the source from being measured.
	warning string
}

func (p plan) scrapes() bool { return p.scrape != scrapePlan{} }

func (p plan) name() string {
	if p.pod == "" {
		return string(queryID)
	}
	return p.namespace + "/" + p.pod
}

// freshFor returns how long a measurement counts. That outlasts one failed attempt.
func (p plan) freshFor() time.Duration { return 2*p.interval + p.timeout }

// isQoSApplication reports whether a pod's latency is to be measured.
func (s Settings) isQoSApplication(pod podtracker.Pod) bool {
	return pod.Watched && pod.Class == podtracker.HP && podtracker.MatchNamespace(s.Namespaces, pod.Namespace)
}

func (s Settings) hasQuery() bool { return s.PromQL.URL != "" }

// reconcile starts and stops sources, so that they match the pods and the settings.
func (m *Monitor) reconcile(ctx context.Context, settings Settings) {
	next := &view{expected: m.hasQoSApplication(settings)}
	unwanted := m.sources
	m.sources = map[types.UID]*source{}
	ensure := func(id types.UID, p plan) {
		s := unwanted[id]
		if s != nil && s.plan == p {
			delete(unwanted, id)
		} else {
			s = m.start(ctx, p, s)
		}
		m.sources[id] = s
		next.sources = append(next.sources, s)
	}

	m.planPods(settings, ensure)
	if next.expected && settings.hasQuery() {
		ensure(queryID, settings.planForQuery(m.node))
	}

	m.view.Store(next)
	for _, s := range unwanted {
		s.stop()
	}
}

// hasQoSApplication reports whether one is on this node, or on any node while the cluster is watched.
func (m *Monitor) hasQoSApplication(settings Settings) bool {
	for _, pod := range m.local {
		if settings.isQoSApplication(pod) {
			return true
		}
	}
	for _, pod := range m.remote {
		if pod.Node != "" && settings.isQoSApplication(pod) {
			return true
		}
	}
	return false
}

// planPods calls use with the plan for each pod of this node that has a source of its own, the oldest first.
func (m *Monitor) planPods(settings Settings, use func(types.UID, plan)) {
	scraped := 0
	for _, pod := range slices.SortedFunc(maps.Values(m.local), oldestFirst) {
		leftToQuery := settings.isQoSApplication(pod) && len(pod.SLO) == 0 && settings.hasQuery()
		if leftToQuery {
			continue
		}
		p := settings.planFor(pod)
		if p.scrapes() {
			scraped++
		}
		if p.scrapes() && scraped > maxScraped {
			p.scrape = scrapePlan{}
			p.refusal = fmt.Sprintf("only the %d oldest QoS pods of a node are scraped", maxScraped)
		}
		use(pod.UID, p)
	}
}

func (s Settings) planForQuery(node string) plan {
	q := s.PromQL
	return plan{
		app:      string(queryID),
		target:   q.Target,
		interval: q.Interval,
		timeout:  s.Timeout,
		query:    queryPlan{url: q.URL, text: q.Query, tokenFile: q.TokenFile, node: node},
	}
}

func oldestFirst(a, b podtracker.Pod) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (s Settings) planFor(pod podtracker.Pod) plan {
	p := plan{namespace: pod.Namespace, pod: pod.Name, app: pod.Workload(), refusal: s.refusalOf(pod)}
	if p.refusal != "" || len(pod.SLO) == 0 {
		return p
	}
	scrape, target, err := readAnnotations(pod)
	if err == nil && pod.Ready && pod.IP != "" {
		p.target = target
		p.interval = s.Interval
		p.timeout = s.Timeout
		p.scrape, err = scrape.aimedAt(pod)
	}
	if err != nil {
		p.refusal = err.Error()
		return p
	}
	if inMinutes := WarnOfMinutes(pod.SLO["target"]); inMinutes != "" {
		p.warning = podtracker.SLOPrefix + "target " + inMinutes
	}
	return p
}

// refusalOf says why a pod cannot be measured, whatever its annotations say, or returns "".
func (s Settings) refusalOf(pod podtracker.Pod) string {
	const annotations = podtracker.SLOPrefix + "* annotations"
	switch {
	case pod.LacksQoSLabel:
		return "it has " + annotations + ", but not the label " + podtracker.QoSLabel + `: "true"`
	case !podtracker.MatchNamespace(s.Namespaces, pod.Namespace):
		return notAllowed
	case pod.Class != podtracker.HP:
		return "a best-effort pod cannot be a QoS application"
	case len(pod.SLO) == 0 && !s.hasQuery():
		return "it has no " + annotations + ", and the agent's config has no promql.query"
	}
	return ""
}

// Mistake says why a pod's SLO has no effect, as far as the pod itself shows, or returns "".
func (s Settings) Mistake(pod podtracker.Pod) string {
	if !pod.HasSLO() {
		return ""
	}
	p := s.planFor(pod)
	return cmp.Or(p.refusal, p.warning)
}

// Permissive returns settings that allow every pod, so that [Settings.Mistake] finds only the pod's own mistakes.
func Permissive() Settings {
	return Settings{Namespaces: []string{AllNamespaces}, PromQL: PromQL{URL: "any"}}
}

// AllNamespaces in [Settings.Namespaces] allows every namespace.
const AllNamespaces = "*"
