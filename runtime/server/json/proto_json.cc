#include "runtime/server/json/proto_json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/server/json_text.h"

namespace sluice::server {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// `index` is -1 unless the field is repeated.
std::string ValueJson(const Message& message, const Field* field, int index) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field->cpp_type() == Field::CPPTYPE_STRING) {
    return JsonString(
        index < 0 ? reflection.GetString(message, field)
                  : reflection.GetRepeatedString(message, field, index));
  }
  if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    const Message& value =
        index < 0 ? reflection.GetMessage(message, field)
                  : reflection.GetRepeatedMessage(message, field, index);
    if (!field->is_map()) return ProtoJson(value);
    return ValueJson(value, field->message_type()->map_key(), -1) + ":" +
           ValueJson(value, field->message_type()->map_value(), -1);
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, field, index,
                                                        &text);
  return field->cpp_type() == Field::CPPTYPE_ENUM ? JsonString(text) : text;
}

std::string FieldJson(const Message& message, const Field* field) {
  if (!field->is_repeated()) return ValueJson(message, field, -1);
  std::vector<std::string> values(
      message.GetReflection()->FieldSize(message, field));
  for (int i = 0; i < values.size(); ++i) {
    values[i] = ValueJson(message, field, i);
  }
  const std::string list = absl::StrJoin(values, ",");
  return field->is_map() ? "{" + list + "}" : "[" + list + "]";
}

}  // namespace

std::string ProtoJson(const Message& message) {
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    if (field->has_presence() &&
        !message.GetReflection()->HasField(message, field)) {
      continue;
    }
    members.push_back(JsonString(field->name()) + ":" +
                      FieldJson(message, field));
  }
  return absl::StrCat("{", absl::StrJoin(members, ","), "}");
}

}  // namespace sluice::server
