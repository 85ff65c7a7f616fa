package cpu_test

import (
	"fmt"

	"gleaner.dev/gleaner/pkg/cpu"
)

func Example() {
	minimum := cpu.Amount{Share: 5}.On(8 * cpu.Core)
	fmt.Println(minimum, "is a quota of", minimum.Per(cpu.DefaultPeriod))
	// Output: 400m is a quota of 40ms/100ms
}
