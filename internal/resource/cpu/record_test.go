package cpu

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

// Releases 0.1.0 and 0.2.0 both wrote testdata/released, byte for byte, while they held these pods.
// testdata/every-field has each field that 0.1.0 knew. Nodes hold such files: never write them anew.
func (n *node) addReleasedPods() []*testPod {
	pods := []*testPod{
		n.add("web", hp, burstable, 500, 2000), n.add("job", be, burstable, 1000, 1500), n.add("sweep", be, bestEffort, 0, 0),
		n.add("gpu", be, guaranteed, 1500, 1500),
	}
	pods[3].Devices = true
	return pods
}

func (n *node) filesIn(dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	n.must(err)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = n.read(dir, entry.Name())
	}
	return files
}

func TestAnAgentTakesOverFromBothReleases(t *testing.T) {
	for name, sequel := range map[string]func(*node, *testPod) (int, error){
		"restore": func(n *node, _ *testPod) (int, error) { return n.restore() },
		"agent": func(n *node, job *testPod) (int, error) {
			n.start()
			expect(n, "the number of writes", n.part.Holder.Counts().CgroupWrites, 0)
			expect(n, "the quota", n.quota(job), 953)
			expect(n, "the number of warnings", n.logged("level=WARN"), 0)
			return n.release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(n *node) {
				pods := n.addReleasedPods()
				n.must(os.CopyFS(n.config.StateDir, os.DirFS("testdata/released")))
				n.write(n.kubepods, "burstable/cpu.weight", "20")
				for _, p := range pods[1:] {
					if !p.Devices {
						n.runtime.set(p.id, bandwidth(minimum))
					}
					n.write(p.dir, "cpu.idle", "1")
					n.write(p.dir, "cpu.weight", "1")
					n.write(p.appDir, "cpu.max", "95300 100000")
				}
				released, err := sequel(n, pods[1])
				n.must(err)
				expect(n, "the number of pods released", released, 3)
				for _, p := range pods {
					n.expectReleased(p)
				}
				n.expectBurstable(1500)
			})
		})
	}
}

// After a rollback, the first release finds the very files that it would have written itself.
func TestTheLedgerIsStillWrittenInFormat1(t *testing.T) {
	story(t, func(n *node) {
		n.addReleasedPods()
		n.start()
		n.tick(8)
		if got, want := n.filesIn(n.config.StateDir), n.filesIn("testdata/released"); !maps.Equal(got, want) {
			n.Errorf("got %q,\nwant %q", got, want)
		}
	})
}

func TestEveryFieldOfFormat1IsReadAndWrittenBack(t *testing.T) {
	story(t, func(n *node) {
		n.add("1234-abcd", be, burstable, 1000, 2000)
		n.must(os.CopyFS(n.config.StateDir, os.DirFS("testdata/every-field")))
		n.must(n.open(n.config))
		pod, qos := n.part.byName()[0].Record, n.part.weights.record
		want := &podRecord{
			Namespace: "batch", Name: "job", Direct: true, Weight: 39, Request: 1000, Limit: 2000, Written: 1,
			Containers: map[string]*containerRecord{"c0ffee": {
				Name: "main", Own: bandwidth(2000), Limit: 2000, Guessed: true, Stored: new(bandwidth(0)),
				Sent: []units.Bandwidth{bandwidth(50)},
			}},
		}
		if !reflect.DeepEqual(pod.Data, want) || !maps.Equal(*qos.Data, corrections{burstable: {Own: 79, Written: 40}}) {
			n.Fatalf("got %+v and %+v", pod.Data, qos.Data)
		}
		for name := range n.filesIn(n.config.StateDir) {
			n.must(os.Remove(filepath.Join(n.config.StateDir, name)))
		}
		pod.Changed()
		qos.Changed()
		n.must(errors.Join(pod.Save(), qos.Save()))
		expect(n, "that the files are the same", maps.Equal(n.filesIn(n.config.StateDir), n.filesIn("testdata/every-field")),
			true)
	})
}

// Release 0.2.0 added the quotas that it lifts from cgroups below a container's.
func TestANestedQuotaThatRelease020LiftedIsGivenBack(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 1000, 1500)
		inner := filepath.Join(job.appDir, "docker")
		n.makeCgroup(inner, 1, 0)
		n.must(os.CopyFS(n.config.StateDir, os.DirFS("testdata/nested")))
		n.write(job.dir, "cpu.idle", "1")
		n.write(job.appDir, "cpu.max", "20000 100000")
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
		expect(n, "the nested quota", n.read(inner, "cpu.max"), "50000 100000")
	})
}

// FuzzRecord checks that whatever loads is safe to use.
func FuzzRecord(f *testing.F) {
	for _, text := range []string{
		`{"name":"job"}`, `{"containers":{"a":null}}`, `{"containers":{"a":{}}}`,
		`{"containers":{"a":{"own":{"quota":-1,"period":1000},"sent":[]}}}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var record podRecord
		if json.Unmarshal([]byte(text), &record) != nil {
			return
		}
		if record.Containers == nil {
			t.Fatal("no map of containers")
		}
		for id, c := range record.Containers {
			if c.Own.Period <= 0 {
				t.Fatalf("container %q has no period", id)
			}
		}
	})
}
