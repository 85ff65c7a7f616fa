package e2e

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const offeringMemory = "cluster: {batchMemory: true}"

func withMGLRU(on bool, run func(*rig.Rig)) func(*rig.Rig) {
	return func(r *rig.Rig) {
		r.SetMGLRU(on)
		run(r)
	}
}

// startReader starts a service that can read files.
func startReader(r *rig.Rig) *rig.Holder {
	r.Cleanup(r.ClearDisk)
	return r.StartHolders(rig.Holding("service", 0).OnDisk())[0]
}

// readTwice fills the cache with files that the kernel takes for active.
func readTwice(r *rig.Rig, h *rig.Holder, size units.Bytes) {
	const files = 8
	for i := range files {
		r.Must(h.Read(fmt.Sprint(rig.DiskDir, "/", h.Name, i), size/files, 2))
	}
}

// fillHeaps has some pods share an amount, which they take one after the other.
func fillHeaps(r *rig.Rig, pods []*rig.Holder, size units.Bytes) {
	r.Helper()
	for _, h := range pods {
		r.Must(h.Hold(size/units.Bytes(len(pods)), 0))
	}
}

// awaitKubelet outlasts the kubelet's look for pods to evict, and the agent's grace periods.
func awaitKubelet() { time.Sleep(12 * time.Second) }

func idleCacheKillsNothing(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: evicting})
	service := startReader(r)
	pods := r.StartHolders(slices.Repeat([]rig.Spec{rig.Holding("batch", share(1)).BE()}, 4)...)
	readTwice(r, service, share(95))
	awaitKubelet()
	fillHeaps(r, pods, share(78))
	awaitKubelet()
	expectKills(r, agent)
	expectAlive(r, append(pods, service)...)
	noErrorsLogged(r, agent)
}

// cachedNamesKillNothing stands for the cache that is not in files' pages.
func cachedNamesKillNothing(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{})
	service := startReader(r)
	r.Sh(`mkdir "$1"/names`, node.ScratchDir)
	r.Cleanup(func() { r.Sh(`rmdir "$1"/names`, node.ScratchDir) }) // The names go with their folder.
	r.Must(service.LookUpNames(rig.DiskDir+"/names", share(30)))
	cached := r.MemoryTotal(service.Dir)
	r.Must(rig.Want(cached > share(25), "the names take only %v", cached))
	pods := r.StartHolders(rig.Holding("batch", 0).BE())
	r.Must(pods[0].Hold(share(72), share(10)))
	awaitKubelet()
	expectKills(r, agent)
	expectAlive(r, pods[0], service)
}

// cacheInUseIsKept has a service that reads with read(), as a database does.
func cacheInUseIsKept(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: offeringMemory})
	service := startReader(r)
	size, rate := share(40), share(20)
	if r.Kind == node.Virtual { // Faster reads would take all of the emulated CPUs.
		rate /= 4
	}
	r.Must(service.Read(rig.DiskDir+"/table", size, 1))
	r.Must(service.Use(rig.DiskDir+"/table", size, rate))
	batch := r.StartHolders(rig.Holding("batch", 0).BE())[0]
	defer r.Throughout("the service keeps its cache", func() error {
		cache := r.Cache(service.Dir)
		return rig.Want(cache > size.Share(90), "it has %v of %v", cache, size)
	})()
	defer r.Throughout("that cache is not offered", func() error {
		offered := agent.Status().Memory.Use.Reclaimable
		return rig.Want(offered < share(62), "%v is", offered)
	})()
	awaitMemory(r, agent, "the agent knows that it is in use", func(m *memstats.Figures) bool {
		return m.Use.Spare < share(62)
	})
	expect(r, batch.Hold(share(80), 0) != nil, "a BE pod's heap took the place of the cache")
	expectKills(r, agent, batch)
}

// offersMemory checks that the Node offers that much at least.
func offersMemory(r *rig.Rig, least units.Bytes) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		offered := n.Status.Allocatable[batchMemory]
		return rig.Want(offered.CmpInt64(int64(least)) >= 0, "it offers %v", &offered)
	})
}

func idleCacheIsOffered(r *rig.Rig) {
	share := hundredths(limitPods(r))
	service := startReader(r)
	readTwice(r, service, share(90))
	r.Acting(rig.Launch{Config: offeringMemory})
	r.Within(4*time.Minute, "the cache is offered", offersMemory(r, share(75)))
}

// endedPodsCacheIsNobodys is a node that has run for weeks.
func endedPodsCacheIsNobodys(r *rig.Rig) {
	share := hundredths(limitPods(r))
	ended := startReader(r)
	readTwice(r, ended, share(92))
	r.Remove(ended.Pod)
	left := r.Cache(r.Kubepods)
	r.Must(rig.Want(left > share(80), "the pod left only %v", left))

	agent := r.Acting(rig.Launch{Config: offeringMemory})
	r.Eventually("all of it is offered", offersMemory(r, share(80)))
	pods := r.StartHolders(rig.Holding("reader", 0).BE().OnDisk(), rig.Holding("batch", 0).BE())
	r.Must(pods[0].Use(rig.DiskDir+"/input", share(15), share(5)))
	r.Within(2*time.Minute, "it makes way for a BE pod's cache", func() error {
		cache := r.Cache(pods[0].Dir)
		return rig.Want(cache > share(14), "that has %v", cache)
	})
	fillHeaps(r, pods[1:], share(78))
	awaitKubelet()
	expectKills(r, agent)
	expectAlive(r, pods...)
}
