package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench"
	"gleaner.dev/gleaner/test/bench/cost"
	"gleaner.dev/gleaner/test/node"
)

type options struct {
	plan bench.Plan
	kind node.Kind
	out  string
}

// dimension is a flag that picks values of one dimension of the matrix.
type dimension[T ~string] struct{ all, picked []T }

func newDimension[T ~string](flags *flag.FlagSet, name string, all []T) *dimension[T] {
	d := &dimension[T]{all: all}
	flags.Func(name, fmt.Sprint("a list, with commas, out of ", all), func(text string) (err error) {
		d.picked, err = bench.ParseList(text, all)
		return err
	})
	return d
}

// values returns what was picked, or else all in a full run, or else the usual ones.
func (d *dimension[T]) values(full bool, usual ...T) []T {
	switch {
	case d.picked != nil:
		return d.picked
	case full:
		return d.all
	}
	return usual
}

func pairs(flags *flag.FlagSet, name, usage string) map[string]string {
	found := map[string]string{}
	flags.Func(name, usage+", as KEY=VALUE; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write KEY=VALUE")
		}
		found[key] = value
		return nil
	})
	return found
}

// parts are the values of -only.
const parts = "latency, typical, feedback, cost, memory, large-memory, disk or placement"

// parser holds what the flags say, until that is turned into options.
type parser struct {
	options
	flags *flag.FlagSet

	full, all, dense bool
	only             string
	trials           int

	services   *dimension[bench.Service]
	batches    *dimension[bench.Batch]
	placements *dimension[bench.Placement]
	loads      *dimension[bench.Load]
	contenders *dimension[string]

	cost      cost.Options
	costCases *dimension[cost.Case]
}

func parse(args []string, usage io.Writer) (options, error) {
	p := &parser{flags: flag.NewFlagSet("bench", flag.ContinueOnError), cost: cost.Defaults()}
	p.flags.SetOutput(usage)
	p.addRunFlags()
	p.addMatrixFlags()
	p.addContenderFlags()
	p.addCostFlags()
	if err := p.flags.Parse(args); err != nil {
		return options{}, err
	}
	for _, step := range []func() error{p.checkFlags, p.checkContenders, p.pickTrials, p.pickParts} {
		if err := step(); err != nil {
			return options{}, err
		}
	}
	return p.options, nil
}

func (p *parser) addRunFlags() {
	flags := p.flags
	flags.StringVar(&p.only, "only", "", "measure only "+parts)
	flags.BoolVar(&p.full, "full", false, "run the whole matrix, less what other flags leave out")
	flags.BoolVar(&p.all, "all", false, "add Redis, the other mixed nodes, a step in load, feedback and cost")
	flags.IntVar(&p.plan.Rounds, "rounds", 3,
		"how often each contender takes a load that changes, a writer, a queue of Jobs or a case of cost")
	// 75 s resolve a ratio of p99 to between 8 and 35%, and half of that takes four times as long.
	flags.DurationVar(&p.plan.Limit, "for", 45*time.Second, "the longest that a comparison at a steady load goes on")
	flags.IntVar(&p.trials, "trials", 9, "with -only memory or large-memory, how often a service grows in each case")
	flags.StringVar((*string)(&p.kind), "kind", string(node.Namespace), "the node: namespace or virtual")
	flags.StringVar(&p.out, "out", "dist/bench", "the folder for the results")
}

func (p *parser) addMatrixFlags() {
	p.services = newDimension(p.flags, "services", bench.Services)
	p.batches = newDimension(p.flags, "batches", bench.Batches)
	p.placements = newDimension(p.flags, "placements", bench.Placements)
	p.loads = newDimension(p.flags, "loads", bench.Loads)
	p.flags.Func("be-request", "the CPU that batch work requests, such as 25m", func(text string) error {
		request, err := resource.ParseQuantity(text)
		if err != nil || request.MilliValue() <= 0 {
			return errors.New("write an amount of CPU above 0, such as 25m")
		}
		p.plan.BERequest = units.Millicores(request.MilliValue())
		return nil
	})
}

func (p *parser) addContenderFlags() {
	flags := p.flags
	var builtin []string
	for _, c := range bench.Builtin() {
		builtin = append(builtin, c.Name)
	}
	p.contenders = newDimension(flags, "contenders", builtin)
	flags.Func("agent", "an outside agent, as LABEL=COMMAND or LABEL@SETTLE=COMMAND; may be repeated", p.addOutside)
	flags.Func("config", "Gleaner with another config, as LABEL=YAML; may be repeated", p.adding(bench.Configured))
	flags.Func("no-idle", "as -config, but with the lowest weight in place of the idle class",
		p.adding(bench.WithoutIdleClass))
	p.plan.BE.Labels = pairs(flags, "be-label", "a label for BE pods")
	p.plan.BE.Annotations = pairs(flags, "be-annotation", "an annotation for BE pods")
	p.plan.HP.Labels = pairs(flags, "hp-label", "a label for HP pods")
	p.plan.HP.Annotations = pairs(flags, "hp-annotation", "an annotation for HP pods")
}

func (p *parser) addOutside(text string) error {
	c, err := bench.ParseOutside(text)
	p.plan.Added = append(p.plan.Added, c)
	return err
}

// adding returns the parser of a flag that adds Gleaner with a config.
func (p *parser) adding(contender func(name, config string) bench.Contender) func(string) error {
	return func(text string) error {
		name, config, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return errors.New("write LABEL=YAML")
		}
		p.plan.Added = append(p.plan.Added, contender(name, config))
		return nil
	}
}

func (p *parser) addCostFlags() {
	flags := p.flags
	p.costCases = newDimension(flags, "cost-cases", cost.Cases)
	flags.BoolVar(&p.dense, "dense", false, "measure the cost at 250 pods too")
	flags.StringVar(&p.cost.Baseline, "against", "", "a git revision, or an agent's program, to compare the cost with")
	flags.DurationVar(&p.cost.Turn, "turn", p.cost.Turn, "how long an agent's cost is measured in each round")
	flags.IntVar(&p.cost.Jobs, "jobs", p.cost.Jobs, "how many short Jobs run in each turn of that case of cost")
}

func (p *parser) checkFlags() error {
	switch {
	case p.flags.NArg() > 0:
		return fmt.Errorf("%q is not a flag: quote a value that has spaces", p.flags.Arg(0))
	case p.plan.Rounds < 1 || p.trials < 1 || p.plan.Limit < time.Second:
		return errors.New("-rounds and -trials must be 1 or more, and -for 1s or more")
	case p.cost.Jobs < 1 || p.cost.Turn < cost.ShortestTurn:
		return fmt.Errorf("-jobs must be 1 or more, and -turn %v or more", cost.ShortestTurn)
	case p.cost.Baseline != "" && p.plan.Rounds < 2:
		return errors.New("-against needs 2 or more -rounds, to give the ratio an interval")
	}
	return nil
}

func (p *parser) checkContenders() error {
	names := slices.Clone(p.contenders.all)
	for _, c := range p.plan.Added {
		if slices.Contains(names, c.Name) {
			return fmt.Errorf("two contenders are called %q", c.Name)
		}
		names = append(names, c.Name)
	}
	return nil
}

// picksCases reports whether a flag picks from the matrix.
func (p *parser) picksCases() bool {
	return p.services.picked != nil || p.batches.picked != nil || p.placements.picked != nil || p.loads.picked != nil
}

func (p *parser) pickTrials() error {
	trials := bench.DefaultTrials(p.all, p.plan.Added)
	if p.full || p.picksCases() {
		trials = p.matrix()
	}
	if len(trials) == 0 {
		return errors.New("the typical node takes only the loads 20% and 55%")
	}
	leftOut := func(c bench.Contender) bool {
		return slices.Contains(p.contenders.all, c.Name) && !slices.Contains(p.contenders.values(true), c.Name)
	}
	for i := range trials {
		trials[i].Contenders = slices.DeleteFunc(trials[i].Contenders, leftOut)
	}
	p.plan.Trials = trials
	return nil
}

func (p *parser) matrix() (trials []bench.Trial) {
	cases := bench.Matrix(
		p.services.values(p.full, bench.RPC),
		p.batches.values(p.full),
		p.placements.values(p.full, bench.Burstable),
		p.loads.values(p.full, bench.Heavy),
	)
	for _, c := range cases {
		trials = append(trials, bench.Trial{Case: c, Contenders: append(bench.Builtin(), p.plan.Added...)})
	}
	return trials
}

// pickParts follows -only.
func (p *parser) pickParts() error {
	plan := &p.plan
	trials := plan.Trials
	plan.Trials = nil
	switch p.only {
	case "":
		plan.Trials = trials
		plan.Feedback = p.all || p.full && !p.picksCases()
		asked := p.dense || p.cost.Baseline != "" || p.costCases.picked != nil
		if asked || plan.Feedback && p.kind == node.Namespace {
			return p.pickCost()
		}
	case "latency":
		plan.Trials = trials
	case "typical":
		plan.Trials = slices.DeleteFunc(trials, func(t bench.Trial) bool { return t.Batch != bench.JobMix })
	case "feedback":
		plan.Feedback = true
	case "cost":
		return p.pickCost()
	case "memory":
		plan.MemoryTrials = p.trials
	case "large-memory":
		plan.LargeMemoryTrials = p.trials
	case "disk":
		plan.Disk = true
	case "placement":
		plan.BookedOut = true
	default:
		return fmt.Errorf("-only is %q: use %s", p.only, parts)
	}
	return nil
}

func (p *parser) pickCost() error {
	if p.kind != node.Namespace {
		return errors.New("cost is measured on the namespace node only: emulation distorts it")
	}
	p.cost.Rounds = p.plan.Rounds
	p.cost.Cases = p.costCases.values(false, p.cost.Cases...)
	if p.dense {
		p.cost.Cases = append(p.cost.Cases, cost.Dense)
	}
	p.plan.Cost = &p.cost
	return nil
}
