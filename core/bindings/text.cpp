#include "ptk/text.hpp"

#include <pybind11/stl.h>

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

using Edit = std::tuple<Index, std::vector<std::string>, Array<Index>>;

py::bytes edit_rows(std::string_view text, char separator, Index rows, const std::vector<Edit>& given,
                    const std::vector<Index>& others) {
  std::vector<NewCells> edits;
  for (const auto& [column, texts, choices] : given) {
    if (choices.size() != rows) throw py::value_error("expected one choice for each row");
    edits.push_back({column, texts, choices.data()});
  }
  std::string edited;
  {
    py::gil_scoped_release released;
    edited = ptk::edit_rows(text, separator, rows, edits, others);
  }
  return edited;
}

}  // namespace

void bind_text(py::module_& module) {
  module.def("edit_rows", &edit_rows, py::arg("text"), py::arg("separator"), py::arg("rows"),
             py::arg("edits"), py::arg("others"));
}

}  // namespace ptk::bindings
