package main

import (
	"io"
	"strings"
	"testing"
)

func TestFlagsPickCases(t *testing.T) {
	for args, want := range map[string]int{
		"":                                 9,
		"-full":                            2 * 4 * (7*4 + 3*2),
		"-all":                             13,
		"-full -services redis -loads 20%": 4 * 10,
		"-placements mixed,guaranteed":     2,
	} {
		if o, err := parse(strings.Fields(args), io.Discard); err != nil || len(o.plan.Trials) != want {
			t.Errorf("%q gives %d cases and %v, want %d", args, len(o.plan.Trials), err, want)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-batches hog":                    `"hog" is none of [spinner streamer jobs job-mix]`,
		"-agent /bin/other":               "write LABEL=COMMAND",
		"-agent other@soon=start":         `"soon" is not a time`,
		"-agent gleaner=start":            `two contenders are called "gleaner"`,
		"-agent other=start now":          `"now" is not a flag`,
		"-be-label key":                   "write KEY=VALUE",
		"-only cost -kind virtual":        "on the namespace node only",
		"-be-request 0":                   "an amount of CPU above 0",
		"-placements typical -loads step": "only the loads 20% and 55%",
		"-against 3905c4d -rounds 1":      "2 or more -rounds",
		"-turn 5s":                        "-turn 10s or more",
		"-cost-cases idle":                `"idle" is none of [jobs reaction sleeping dense busy]`,
		"-rounds 0":                       "-rounds and -trials must be 1 or more",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", args, err, want)
		}
	}
}
