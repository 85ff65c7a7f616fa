package doctor

import (
	"testing"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

func TestMemoryIsJudgedByTheAgentsReports(t *testing.T) {
	short := &stats.MemoryUse{Shortfall: 1}
	e := exam{config: config.Default()}
	var none, some, off findings
	e.checkMemory(t.Context(), &none)
	wantFindings(t, none, "skip only a running agent knows")
	for node, m := range map[string]*stats.Memory{
		"old": nil, "fine": {Use: &stats.MemoryUse{}}, "blind": {Problem: "no controller"}, "full": {Use: short}, "busy": {Use: short, Victims: []stats.Victim{{}}},
	} {
		e.answers = append(e.answers, fleet.Answer{Node: node, Status: &stats.Status{Record: stats.Record{Mode: "enforce", Memory: m}}})
	}
	e.checkMemory(t.Context(), &some)
	wantFindings(t, some, "warn the agent does not protect memory (on old)", "can be confined and killed (on fine)", "skip memory is not fully protected (on blind)",
		"is left to give any (on full)", "as soon as a service grows (on busy)")
	e.config, _ = config.Parse([]byte("memory.protect: false"))
	e.checkMemory(t.Context(), &off)
	wantFindings(t, off, "warn memory.protect is off")
}
