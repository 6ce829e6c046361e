// <sluice/graph_builder.h> for applications; see tensor.h.

#ifndef SLUICE_OVER_C_GRAPH_BUILDER_H_
#define SLUICE_OVER_C_GRAPH_BUILDER_H_

#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sluice/c_api.h"
#include "sluice/graph_builder.h"

namespace sluice {

// A Value's `node_` is its sluice_value.
class GraphBuilder::Impl {
 public:
  over_c::Owned<sluice_graph> handle{nullptr, sluice_graph_free};

 private:
  friend class GraphBuilder;
  using Numbers = std::vector<sluice_value>;
  using Block = absl::FunctionRef<Values(const Values&)>;

  // The two callbacks of a Cond or a While. An exception waits here until the
  // library has returned.
  struct Blocks {
    template <int kWhich>
    static sluice_values Call(void* context, sluice_values variables) {
      Blocks& self = *static_cast<Blocks*>(context);
      const auto call = [&] {
        self.results = Unwrap(self.blocks[kWhich](Wrap(variables)));
      };
#if __cpp_exceptions
      try {
        if (!self.thrown) call();
      } catch (...) {
        self.thrown = std::current_exception();
      }
#else
      call();
#endif
      return View(self.results);
    }

    Values Finish(sluice_values made) const {
      if (thrown) std::rethrow_exception(thrown);
      return Wrap(made);
    }

    Block blocks[2];
    Numbers results = {};
    std::exception_ptr thrown = nullptr;
  };

  static Value Wrap(sluice_value number) {
    Value value;
    value.node_ = number;
    return value;
  }

  static Values Wrap(sluice_values numbers) {
    Values values;
    for (size_t i = 0; i < numbers.size; ++i)
      values.push_back(Wrap(numbers.data[i]));
    return values;
  }

  static Numbers Unwrap(const Values& values) {
    Numbers numbers;
    for (const Value value : values) numbers.push_back(value.node_);
    return numbers;
  }

  static sluice_values View(const Numbers& numbers) {
    return {numbers.data(), numbers.size()};
  }
};

inline GraphBuilder::GraphBuilder() : impl_(std::make_unique<Impl>()) {
  sluice_graph* graph = nullptr;
  over_c::Require(sluice_graph_create(&graph));
  impl_->handle.reset(graph);
}

inline GraphBuilder::~GraphBuilder() = default;

inline GraphBuilder::Value GraphBuilder::Input(const std::string& name,
                                               DType dtype,
                                               std::optional<Shape> shape) {
  return Impl::Wrap(sluice_graph_input(
      impl_->handle.get(), over_c::Text(name), static_cast<sluice_dtype>(dtype),
      shape ? shape->data() : nullptr,
      shape ? static_cast<int32_t>(shape->size()) : -1));
}

inline GraphBuilder::Value GraphBuilder::Constant(const Tensor& value) {
  over_c::Lender lender;
  const sluice_tensor lent = lender.Lend(value);
  return Impl::Wrap(sluice_graph_constant(impl_->handle.get(), &lent));
}

inline void GraphBuilder::Output(const std::string& name, Value value) {
  sluice_graph_output(impl_->handle.get(), over_c::Text(name), value.node_);
}

inline GraphBuilder::Value GraphBuilder::Apply(const std::string& op,
                                               const Values& inputs,
                                               const std::string& name) {
  return Impl::Wrap(sluice_graph_apply(impl_->handle.get(), over_c::Text(op),
                                       Impl::View(Impl::Unwrap(inputs)),
                                       over_c::Text(name)));
}

inline GraphBuilder::Value GraphBuilder::Cast(Value x, DType dtype) {
  return Impl::Wrap(sluice_graph_cast(impl_->handle.get(), x.node_,
                                      static_cast<sluice_dtype>(dtype)));
}

inline GraphBuilder::Value GraphBuilder::Concat(const Values& parts, int axis) {
  return Impl::Wrap(sluice_graph_concat(impl_->handle.get(),
                                        Impl::View(Impl::Unwrap(parts)), axis));
}

inline GraphBuilder::Values GraphBuilder::Cond(
    Value predicate, absl::FunctionRef<Values()> if_true,
    absl::FunctionRef<Values()> if_false) {
  const auto first = [&](const Values&) { return if_true(); };
  const auto second = [&](const Values&) { return if_false(); };
  Impl::Blocks blocks{{first, second}};
  return blocks.Finish(sluice_graph_cond(impl_->handle.get(), predicate.node_,
                                         Impl::Blocks::Call<0>,
                                         Impl::Blocks::Call<1>, &blocks));
}

inline GraphBuilder::Values GraphBuilder::While(
    const Values& initial, absl::FunctionRef<Value(const Values&)> test,
    absl::FunctionRef<Values(const Values&)> body) {
  const auto going = [&](const Values& variables) {
    return Values{test(variables)};
  };
  Impl::Blocks blocks{{going, body}};
  return blocks.Finish(sluice_graph_while(
      impl_->handle.get(), Impl::View(Impl::Unwrap(initial)),
      Impl::Blocks::Call<0>, Impl::Blocks::Call<1>, &blocks));
}

}  // namespace sluice

#endif  // SLUICE_OVER_C_GRAPH_BUILDER_H_
