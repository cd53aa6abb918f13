#ifndef TRIBUTARY_DATA_FORMATS_STATISTICAL_STATISTICAL_FILE_H_
#define TRIBUTARY_DATA_FORMATS_STATISTICAL_STATISTICAL_FILE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

// Reads the files of statistical packages through ReadStat, with their dates, labels and missing
// codes.
namespace tributary {

absl::Status ReadSpss(const std::filesystem::path& path, const Reading& reading);
absl::Status ReadStata(const std::filesystem::path& path, const Reading& reading);
// The labels are those of a catalogue beside the file, which has its name or is formats.sas7bcat.
absl::Status ReadSas(const std::filesystem::path& path, const Reading& reading);
absl::Status ReadSasTransport(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_STATISTICAL_STATISTICAL_FILE_H_
