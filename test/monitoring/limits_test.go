package monitoring

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// mostTagValues is InfluxDB 1.8's default limit.
const mostTagValues = 100_000

// ciNode returns the records of a node that runs 110 new jobs, of up to 90 minutes, every two hours.
// Half of them have a namespace and a container name of their own. A service runs throughout.
func ciNode(name string, rounds int) (records []*stats.Record) {
	began := time.Now().Add(-week)
	for round := range rounds {
		record := &stats.Record{Node: name, Time: began.Add(time.Duration(round) * 2 * time.Hour)}
		record.Usage = []stats.Usage{
			{Namespace: "ci", Pod: "cache", Container: "build", Class: "BE", Started: began.Add(-day), CPU: 0.5},
		}
		for job := range 110 {
			id := fmt.Sprintf("%s-%d-%d", name, round, job)
			u := stats.Usage{
				Namespace: "ci", Pod: id, Container: "build", Class: "BE",
				Started: record.Time.Add(-time.Duration(job%91) * minute), CPU: 0.5,
			}
			if job%2 == 1 {
				u.Namespace, u.Container = id, id
			}
			record.Usage = append(record.Usage, u)
		}
		records = append(records, record)
	}
	return records
}

func (db influxDB) want(t *testing.T, influxQL, column string, want int) {
	t.Helper()
	if rows, err := db.query(influxQL); err != nil || len(rows) != 1 || rows[0][column] != strconv.Itoa(want) {
		t.Errorf("%s gave %v, %v; want a %s of %d", influxQL, rows, err, column, want)
	}
}

func TestShortLivedPodsDoNotUseUpInfluxDB(t *testing.T) {
	const nodes, rounds = 12, 80
	const jobs = nodes * rounds * 110 // more than mostTagValues
	db := startInfluxDB(t)
	for i := range nodes {
		db.report(t, ciNode(fmt.Sprint("node-", i), rounds))
	}
	db.want(t, `SHOW SERIES EXACT CARDINALITY FROM container_cpu`, "count", 3*nodes)
	db.want(t, `SELECT sum(cpu_percent) FROM container_cpu`, "sum", (jobs+nodes*rounds)/2)
	db.want(t, `SELECT count(distinct(pod_name)) FROM container_cpu`, "count", jobs+1)
	db.want(t, `SELECT count(quota) FROM container_cpu WHERE pod_name = 'node-3-7-9'`, "count", 1)
	db.want(t, `SELECT count(quota) FROM container_cpu WHERE namespace = 'ci' AND container = 'build'`, "count",
		jobs/2+nodes*rounds)
	db.want(t, `SELECT count(quota) FROM container_cpu WHERE pod = 'cache'`, "count", nodes*rounds)
}

func TestADatabaseThatIsFullOfPodNamesTakesNewPods(t *testing.T) {
	db := startInfluxDB(t)
	var lines strings.Builder
	for job := range mostTagValues - 1 {
		fmt.Fprintf(&lines, "container_cpu,pod=%d quota=1i\n", job)
	}
	must(t, db.write(lines.String()+"container_cpu,pod=cache quota=1i"))
	if err := db.write("container_cpu,pod=next quota=1i"); err == nil ||
		!strings.Contains(err.Error(), "max-values-per-tag") {
		t.Fatalf("the database is not full: %v", err)
	}
	db.report(t, ciNode("node", 1))
	db.want(t, `SELECT count(quota) FROM container_cpu WHERE hostname = 'node'`, "count", 111)
}
