"""Steps that put other steps inside calls, branches and loops."""

import dataclasses
import functools

import numpy as np
from graph_def_draft import NO_OPTIMISERS, tf, v1
from unfit import UnfitError, need

HINTS = {"config": "", "config_proto": NO_OPTIMISERS.SerializeToString(), "executor_type": ""}


def steps_around(steps):
    wrappers = [call, call_with_attribute, branch, branch, switch_and_merge, loop, loop]
    return [functools.partial(wrapper, steps) for wrapper in wrappers] * 2


def name_of(function):
    return v1.NameAttrList(name=function.signature.name)


def holding(d, output, value):
    """`output`, of a node that has not run, is known to equal `value`."""
    d.values.append(dataclasses.replace(output, tensors=value.tensors))
    return d.values[-1]


def call(steps, d, x):
    with d.function(x) as (function, (inner,), results):
        results += d.attempt(steps, inner)
    op = d.one("PartitionedCall StatefulPartitionedCall")
    outputs = d.unrun(op, (x,), f=name_of(function), Tout=[y.dtype for y in results], **HINTS)
    return [holding(d, *pair) for pair in zip(tf.nest.flatten(outputs), results, strict=True)]


def call_with_attribute(steps, d, x):
    """The function's last node takes one of its attributes from the call."""
    with d.function(x) as (function, (inner,), results):
        results += d.attempt(steps, inner)[:1]
        attrs = d.nodes[-1].attr
        kinds = {"b": "bool", "f": "float", "s": "string", "type": "type"}
        names = sorted(name for name in attrs if attrs[name].WhichOneof("value") in kinds)
        need(names)
        attr = attrs[d.choice(names)]
        callee = name_of(function)
        callee.attr["setting"].CopyFrom(attr)
        function.signature.attr.add(name="setting", type=kinds[attr.WhichOneof("value")])
        attr.placeholder = "setting"
    output = d.unrun("PartitionedCall", (x,), f=callee, Tout=[results[0].dtype], **HINTS)
    return holding(d, output, results[0])


def keeping_dtype(steps, d, x, shape=False):
    def fitting(d, x):
        y = d.attempt(steps, x)[0]
        need(y.dtype == x.dtype and (not shape or y.shape == x.shape))
        return y

    return d.attempt([fitting], x, tries=4)[0]


def branch(steps, d, x):
    functions, values = [], []
    for _ in range(2):
        with d.function(x) as (function, (inner,), results):
            results.append(keeping_dtype(steps, d, inner))
        functions.append(name_of(function))
        values += results
    attrs = {"Tout": [x.dtype], "output_shapes": []}
    prefix = d.choice(["", "Stateless"])
    if d.chance(0.3):
        index = d.randint(-1, 2)
        chooser = d.given(np.int32(index), fed=0.7)
        y = d.unrun(prefix + "Case", chooser, (x,), branches=functions, **attrs)
        return holding(d, y, values[index != 0])
    shape = d.choice([(), (), (0,), (1,), (2, 1)])
    test = d.fresh(shape, d.one("bool bool bool int32 float32 string"), fed=0.8)
    y = d.unrun(
        prefix + "If", test, (x,), then_branch=functions[0], else_branch=functions[1], **attrs
    )
    return holding(d, y, values[not (test.size if shape else test.array.item())])


def switch_and_merge(steps, d, x):
    need(not d.in_function)
    test = d.fresh((), tf.bool, fed=0.8)
    outer = d.values, d.controls
    results = []
    for side in d.unrun("Switch", x, test):
        d.values, d.controls = [], outer[1]
        inner = d.op("Identity", holding(d, side, x))
        d.controls = [d.nodes[-1].name]
        results.append(d.op("Identity", keeping_dtype(steps, d, inner)))
    d.values, d.controls = outer
    return holding(d, d.unrun("Merge", results)[0], results[int(test.array)])


def loop(steps, d, x):
    """The body is drawn once for each trip, from one seed, to learn what it gives."""
    trips = d.randint(0, 3)
    state = d.getstate(), d.numbers.bit_generator.state, d.count, len(d.functions)
    start, limit = d.given(np.int32(0)), d.given(np.int32(trips), fed=0.7)
    value, bodies = x, []
    for trip in range(max(trips, 1)):
        d.setstate(state[0])
        d.numbers.bit_generator.state = state[1]
        d.count = state[2] + 2
        del d.functions[state[3] :]
        with d.function(start, limit, value) as (body, (i, n, inner), results):
            results += [d.op("AddV2", i, 1), n, keeping_dtype(steps, d, inner, shape=True)]
        bodies.append(d.functions[state[3] :])
        value = results[2] if trip < trips else value
        if bodies[0] != bodies[-1]:
            raise UnfitError
    with d.function(start, limit, x) as (test, (i, n, _), results):
        results.append(d.op("Less", i, n))
    outputs = d.unrun(
        d.one("While StatelessWhile"),
        (start, limit, x),
        cond=name_of(test),
        body=name_of(body),
        output_shapes=d.choice([[], [(), (), x.shape], [None] * 3]),
        parallel_iterations=d.choice([1, 10]),
    )
    return holding(d, outputs[2], value)
