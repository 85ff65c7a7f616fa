package policy_test

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/pkg/policy"
)

// A throttled container grows in steps on a quiet node, and is cut at once when a service wakes.
func ExampleDecide() {
	settings := policy.Settings{
		Target: 95, MinQuota: cpu.Amount{Share: 5}, MaxQuota: cpu.Amount{Share: 95},
		Period: cpu.DefaultPeriod, Interval: time.Second,
	}
	var state policy.State
	quota := policy.Minimum(settings, 4*cpu.Core, 1)
	for _, others := range []cpu.Millicores{0, 0, 3300} {
		plan := policy.Decide(settings, policy.Observation{
			Elapsed: time.Second, Node: 4 * cpu.Core, Measured: true, Pool: 4 * cpu.Core, Others: others,
			Pods: []policy.Pod{{ID: "batch", Use: quota, Containers: []policy.Container{
				{ID: "worker", Use: quota, Quota: quota, Throttled: true},
			}}},
		}, state)
		state, quota = plan.State, plan.Pods[0].Quotas[0]
		fmt.Println(plan.Action, quota)
	}
	// Output:
	// grow_be 1000m
	// grow_be 1800m
	// shrink_be 500m
}
