package report

import (
	"encoding/json"
	"fmt"
	"time"
)

// Port is the UDP port that `workload serve` and `workload load` use unless told another.
const Port = 9000

// MemoryPort is the TCP port on which `workload memory` takes orders.
const MemoryPort = 8070

// Latency is the result of one run of load. Times count from when a request was due, not from when
// it left, and a lost request counts with the whole timeout.
type Latency struct {
	P50  time.Duration `json:"p50_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p999_ns"`
	Sent int           `json:"sent"`
	Lost int           `json:"lost"`
}

// Parse reads the output of `workload load`.
func Parse(output string) (Latency, error) {
	var result Latency
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		return Latency{}, fmt.Errorf("parse the load's result %q: %w", output, err)
	}
	return result, nil
}
