package stats_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

func ExampleServer() {
	server := stats.NewServer(nil)
	server.Add(&stats.Record{Time: time.Now(), Node: "node-1", Mode: "enforce", CPU: stats.CPU{Budget: 1500}})

	scrape := httptest.NewRecorder()
	server.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "gleaner_budget") {
			fmt.Print(line)
		}
	}
	// Output: gleaner_budget_cores 1.5
}
