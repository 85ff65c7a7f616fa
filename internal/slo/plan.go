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

// maxScraped bounds the pods of a node that are scraped. The oldest go first.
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
	scrape  scrapePlan
	query   queryPlan
	refusal string
	// doubt is a mistake that does not keep the source from being measured.
	doubt string
}

func (p plan) name() string {
	if p.pod == "" {
		return string(queryID)
	}
	return p.namespace + "/" + p.pod
}

// freshFor lets a measurement outlast one failed attempt.
func (p plan) freshFor() time.Duration { return 2*p.interval + p.timeout }

// counts reports whether a pod is a QoS application.
func (s Settings) counts(pod podtracker.Pod) bool {
	return pod.Watched && pod.Class == podtracker.HP && podtracker.MatchNamespace(s.Namespaces, pod.Namespace)
}

// reconcile starts and stops sources, so that they match the pods and the settings.
func (m *Monitor) reconcile(ctx context.Context, settings Settings) {
	next, before := &view{}, m.sources
	m.sources = map[types.UID]*source{}
	keep := func(id types.UID, p plan) {
		s := before[id]
		if s != nil && s.plan == p {
			delete(before, id)
		} else {
			s = m.start(ctx, p, s)
		}
		m.sources[id] = s
		next.sources = append(next.sources, s)
	}

	scraped := 0
	for _, pod := range slices.SortedFunc(maps.Values(m.local), oldestFirst) {
		next.expected = next.expected || settings.counts(pod)
		if settings.counts(pod) && len(pod.SLO) == 0 && settings.PromQL.URL != "" {
			continue // The query speaks for it.
		}
		p := settings.planFor(pod)
		if p.scrape != (scrapePlan{}) {
			if scraped++; scraped > maxScraped {
				p.scrape, p.refusal = scrapePlan{}, fmt.Sprintf("only the %d oldest QoS pods of a node are scraped", maxScraped)
			}
		}
		keep(pod.UID, p)
	}
	for _, pod := range m.remote {
		next.expected = next.expected || pod.Node != "" && settings.counts(pod)
	}
	if q := settings.PromQL; next.expected && q.URL != "" {
		keep(queryID, plan{
			app: string(queryID), target: q.Target, interval: q.Interval, timeout: settings.Timeout,
			query: queryPlan{url: q.URL, text: q.Query, tokenFile: q.TokenFile, node: m.node},
		})
	}

	m.view.Store(next)
	for _, s := range before {
		s.stop()
	}
}

func oldestFirst(a, b podtracker.Pod) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (s Settings) planFor(pod podtracker.Pod) plan {
	p := plan{namespace: pod.Namespace, pod: pod.Name, app: pod.Workload()}
	switch {
	case pod.LacksQoSLabel:
		p.refusal = "it has " + podtracker.SLOPrefix + "* annotations, but not the label " + podtracker.QoSLabel + `: "true"`
	case !podtracker.MatchNamespace(s.Namespaces, pod.Namespace):
		p.refusal = notAllowed
	case pod.Class != podtracker.HP:
		p.refusal = "a best-effort pod cannot be a QoS application"
	case len(pod.SLO) == 0 && s.PromQL.URL == "":
		p.refusal = "it has no " + podtracker.SLOPrefix + "* annotations, and the agent's config has no promql.query"
	case len(pod.SLO) > 0:
		scrape, target, err := readAnnotations(pod)
		if err == nil && pod.Ready && pod.IP != "" {
			p.scrape, err = scrape.at(pod)
			p.target, p.interval, p.timeout = target, s.Interval, s.Timeout
		}
		if err != nil {
			p.refusal = err.Error()
		} else if doubt := DoubtMinutes(pod.SLO["target"]); doubt != "" {
			p.doubt = podtracker.SLOPrefix + "target " + doubt
		}
	}
	return p
}

// Mistake says why a pod's SLO has no effect, as far as the pod itself shows, or returns "".
func (s Settings) Mistake(pod podtracker.Pod) string {
	if !pod.HasSLO() {
		return ""
	}
	p := s.planFor(pod)
	return cmp.Or(p.refusal, p.doubt)
}

// Permissive returns settings under which only a pod's own mistakes are any.
func Permissive() Settings {
	return Settings{Namespaces: []string{AllNamespaces}, PromQL: PromQL{URL: "any"}}
}

// AllNamespaces in [Settings.Namespaces] allows every namespace.
const AllNamespaces = "*"
