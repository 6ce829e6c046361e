// What only a caller of the C interface can do.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sluice/c_api.h>

#include <cstddef>
#include <string>

namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The layouts that compiled programs rely on, for 64-bit machines.
static_assert(sizeof(sluice_tensor) == 160 &&
              offsetof(sluice_tensor, data) == 136);
static_assert(sizeof(sluice_named_tensor) == 176 &&
              sizeof(sluice_custom_op) == 56);
static_assert(offsetof(sluice_run_options, dropped_events) == 48);
static_assert(offsetof(sluice_load_options, no_optimize) == 40);
static_assert(offsetof(sluice_service_options, max_batch_delay_ns) == 40);
static_assert(offsetof(sluice_request, cancellation) == 72);
static_assert(offsetof(sluice_repository_options, release) == 64);
static_assert(offsetof(sluice_tensor_spec, optional) == 40);
static_assert(SLUICE_FLOAT32 == 11 && SLUICE_STRING == 15 &&
              SLUICE_DATA_LOSS == 15);

std::string Message(sluice_status* status) {
  std::string message = sluice_status_message(status).data;
  sluice_status_free(status);
  return message;
}

class CApiTest : public testing::Test {
 protected:
  // A callable outlives its model and its engine.
  void SetUp() override {
    sluice_engine* engine = nullptr;
    sluice_model* model = nullptr;
    const sluice_string input = sluice_text("x");
    ASSERT_EQ(sluice_engine_create(nullptr, &engine), nullptr);
    ASSERT_EQ(
        sluice_model_load(
            engine, sluice_text("tests/runtime/serving/models/double.pbtxt"),
            nullptr, &model),
        nullptr);
    sluice_engine_free(engine);
    EXPECT_EQ(sluice_model_signature(model, 1), nullptr);
    ASSERT_EQ(
        sluice_model_prepare(model, &input, 1, nullptr, 0, {}, &callable_),
        nullptr);
    sluice_model_free(model);
  }
  ~CApiTest() override {
    sluice_buffer_free(y_.buffer);
    sluice_callable_free(callable_);
  }

  std::string Double(int64_t count, const void* options = nullptr) {
    const sluice_tensor x = {SLUICE_FLOAT32, 2, {1, count}, x_};
    return Message(
        sluice_callable_run(callable_, &x, 1, &y_, 1,
                            static_cast<const sluice_run_options*>(options)));
  }

  sluice_callable* callable_ = nullptr;
  float x_[3] = {1, 2, 3};
  sluice_tensor y_ = {};
};

TEST_F(CApiTest, AResultGoesIntoTheCallersMemoryOnlyIfItFits) {
  float own[3] = {-1, -1, -1};
  y_.data = own;
  y_.capacity = 2 * sizeof(float);
  EXPECT_EQ(Double(1), "");
  EXPECT_THAT(own, ElementsAre(2, -1, -1));
  EXPECT_EQ(y_.dtype, SLUICE_FLOAT32);
  EXPECT_EQ(y_.rank, 2);
  EXPECT_EQ(Double(2), "");
  EXPECT_EQ(y_.shape[1], 2);
  EXPECT_EQ(y_.buffer, nullptr);
  EXPECT_EQ(Double(3), "");
  EXPECT_THAT(own, ElementsAre(2, 4, -1));
  ASSERT_NE(y_.buffer, nullptr);
  EXPECT_EQ(static_cast<float*>(y_.data)[2], 6);
}

TEST_F(CApiTest, AnEarlierResultIsReusedAndAnInputIsNot) {
  y_.data = x_;
  y_.capacity = sizeof x_;
  EXPECT_EQ(Double(3), "");
  EXPECT_THAT(x_, ElementsAre(1, 2, 3));
  const sluice_buffer* buffer = y_.buffer;
  EXPECT_EQ(Double(0), "");
  EXPECT_EQ(Double(3), "");
  EXPECT_EQ(y_.buffer, buffer);
}

TEST_F(CApiTest, OptionsMayBeOlderOrNewerThanTheLibrary) {
  struct Newer {
    sluice_run_options known;
    int64_t unknown;
  } options = {
      {.size = offsetof(sluice_run_options, deadline_ns), .deadline_ns = 1}};
  EXPECT_EQ(Double(1, &options), "");
  options.known.size = sizeof options;
  EXPECT_THAT(Double(1, &options), HasSubstr("deadline"));
  options.unknown = 1;
  EXPECT_THAT(Double(1, &options), HasSubstr("newer than Sluice"));
  options.known.size = 0;
  EXPECT_THAT(Double(1, &options), HasSubstr("`size` is not set"));
}

TEST_F(CApiTest, NonsenseInATensorIsAnError) {
  for (const sluice_tensor& x :
       {sluice_tensor{SLUICE_OBJECT, 2, {1, 1}, x_},
        sluice_tensor{267, 2, {1, 1}, x_},
        sluice_tensor{SLUICE_FLOAT32, -1, {}, x_},
        sluice_tensor{SLUICE_STRING, 1 << 30, {}, x_},
        sluice_tensor{SLUICE_FLOAT32, 2, {1, 1}, nullptr}}) {
    EXPECT_THAT(Message(sluice_callable_run(callable_, &x, 1, &y_, 1, nullptr)),
                HasSubstr("input 'x'"));
  }
}

}  // namespace
