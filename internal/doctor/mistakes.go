package doctor

import (
	"context"
	"errors"
	"fmt"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// mostMistakes keeps a CronJob that makes the same mistake every minute from filling the screen.
const mostMistakes = 10

func (f *findings) addMistakes(found []audit.Mistake) {
	for _, m := range found[:min(len(found), mostMistakes)] {
		f.add(Warning, m.Detail, m.Fix)
	}
	if len(found) > mostMistakes {
		f.add(Warning, fmt.Sprintf("and %d more", len(found)-mostMistakes), "correct those above, and run this again")
	}
}

func (d *doctor) inScope() string {
	if d.scope == "" {
		return ""
	}
	return " in namespace " + d.scope
}

func (d *doctor) checkLabels(ctx context.Context, f *findings) {
	found, err := audit.Labels(ctx, d.api, d.scope, d.config.Rules)
	pods, _ := d.pods() // The slo check reports its error.
	for _, p := range pods {
		if p.unknownClass != "" {
			detail := "Pod " + p.name + ": " + p.unknownClass
			found = append(found, audit.Mistake{Detail: detail, Fix: audit.UnknownClassFix})
		}
	}
	f.addMistakes(found)
	if err != nil {
		f.unread("list namespaces and workloads"+d.inScope(), err)
	}
	f.otherwise("no label " + podtracker.ClassLabel + d.inScope() + " is misplaced or mistyped")
}

// checkSLOs folds the pods that have the same mistake, since all of a Deployment's do.
func (d *doctor) checkSLOs(ctx context.Context, f *findings) {
	var byCause folded
	for _, answer := range d.answers {
		if answer.Status == nil {
			continue
		}
		for c := range answer.Status.AllConditions {
			if verdict, matters := verdicts[c.Severity]; matters && c.Check == stats.CheckSLO {
				byCause.add(c.Pod.String(), findings{{Verdict: verdict, Detail: c.Message, Fix: c.Fix}})
			}
		}
	}
	err := d.findUnreportedSLOs(ctx, &byCause)
	byCause.addTo(f, "of")
	switch {
	case errors.Is(err, errNoAPI):
		*f = append(*f, needsAPIServer)
	case err != nil:
		f.unread("list pods"+d.inScope(), err)
	}
	f.otherwise("no SLO" + d.inScope() + " has a mistake")
}

// findUnreportedSLOs looks at the pods whose agents have not answered.
func (d *doctor) findUnreportedSLOs(ctx context.Context, byCause *folded) error {
	pods, err := d.pods()
	if err != nil {
		return err
	}
	settings := slo.Permissive()
	if d.configKnown {
		settings = d.config.SLO
	}
	var events audit.Events
	if d.Host == nil { // They only stand in for the agents, so an error is of no account.
		events, _ = audit.ReadEvents(ctx, d.api, d.scope, "source="+cluster.Source)
	}
	for _, p := range pods {
		if p.withSLO != nil && d.answerOf(p.node).Status == nil {
			var found findings
			found.addMistakes(audit.PodMistakes(*p.withSLO, nil, settings, events))
			byCause.add(p.name, found)
		}
	}
	return nil
}

func (d *doctor) checkRules(ctx context.Context, f *findings) {
	if !d.configKnown {
		f.add(Skipped, "the agents' config is not known", "see the config check")
		return
	}
	found, err := audit.Rules(ctx, d.api, &d.config)
	f.addMistakes(found)
	if err != nil {
		f.unread("list namespaces, priority classes and pods", err)
	}
	f.otherwise("every rule of the config matches something")
}
