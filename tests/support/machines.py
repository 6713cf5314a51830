"""A made-up Linux machine, as files under a folder."""


def assert_threads_respect_limits(threads_for, root):
    """`threads_for(n)` gives the default for a process that may use n processors from number 60."""

    def threads(processors, files=()):
        for name, text in dict(files).items():
            (path := root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return threads_for(processors)

    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    pairs = {siblings.format(n): f"{n // 2 * 2}-{n // 2 * 2 + 1}" for n in range(60, 76)}
    assert (threads(16), threads(16, pairs), threads(3)) == (16, 8, 2)

    quota, period = (f"sys/fs/cgroup/cpu{{}}/cpu.cfs_{x}_us".format for x in ("quota", "period"))
    both, groups = "sys/fs/cgroup{}/cpu.max".format, "proc/self/cgroup"
    assert threads(16, {quota(""): "-1", period(""): "100000", both(""): "max 100000"}) == 8
    assert threads(16, {quota(""): "700000"}) == 7
    assert threads(16, {both(""): "550000 100000"}) == 6
    assert threads(16, {quota("/a b"): "500000", period("/a b"): "100000"}) == 6
    assert threads(16, {groups: "5:cpuset:/a b\n4:cpu,cpuacct:/other\n0::/a b"}) == 6
    assert threads(16, {groups: "5:memory:/\n4:cpu,cpuacct:/a b/c\n1:name=systemd:/"}) == 5
    assert threads(16, {groups: "0::/pod/x:y", both("/pod"): "400000 100000"}) == 4
    assert threads(16, {both("/pod/x:y"): "20000 100000"}) == 1
