package monitoring

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

// The sample points of both releases, and today's, meet in one shard of one database.
func TestADatabaseWithReleasedPointsTakesTodays(t *testing.T) {
	const sampleTime = 1_700_000_000_000
	db := startInfluxDB(t)
	for i, name := range []string{"released/0.1.0/points.txt", "released/0.2.0/points.txt", "schema.golden"} {
		points, err := os.ReadFile("../../pkg/stats/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		// Each file's points are a second later than the last one's.
		second := func(n int) string { return " " + strconv.Itoa(sampleTime/1000+n) }
		if err := db.write(strings.ReplaceAll(string(points), second(0), second(i))); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	db.want(t, `SELECT count(be_quota) FROM cpu_quota`, "count", 3)
	db.want(t, `SELECT count(headroom_bytes) FROM memory`, "count", 2)
	db.want(t, `SELECT count(be_rd_iops) FROM blkio`, "count", 2)
}
