// Specks that dust would not have put where they are: rows of dots, and clusters of pits.
//
// Evidence is minus the log of the chance that dust gives such a group, where dust falls at random
// and as densely as the threshold `dust`. That is fixed, so more dust cannot hide a group.
#pragma once

#include "base/defect.h"
#include "detect/options.h"
#include "detect/paths.h"

namespace flawline::detect {

constexpr int kDotReach = 64;  // pixels: a cluster's largest radius

// The recent specks of a scan.
class Dots {
 public:
  explicit Dots(const Options& options) : options_(options) {}

  void add(const Defect& speck);
  // The rows that hold a dot that was added since the last call. Each is a line.
  std::vector<Defect> find_rows();
  // The area that such a line stands for, if it is one row of a regular grid of dots.
  std::optional<Defect> as_grid(const Defect& line) const;
  // The dots along a line are no pits. Those of a finished one are forgotten.
  void claim(const Defect& line, bool finished);
  // Looks once round each dot above a row, and forgets those far above. Each find is an area.
  // Call it after find_rows.
  std::vector<Defect> find_clusters(int above);

 private:
  struct Dot {
    Vec at;
    float width_px, contrast;
    bool fresh = true, in_row = false, claimed = false, gone = false, counted = false;
  };
  void index();
  struct Row {
    std::vector<size_t> dots;
    double evidence = 0;
  };
  template <class Visit>
  void within(Vec low, Vec high, const Visit& visit) const;
  template <class Visit>
  void near(Vec place, const Visit& visit) const;
  template <class Visit>
  void along(const Defect& line, const Visit& visit) const;
  bool follows(const Dot& dot, const Dot& next) const;
  void lengthen(std::vector<size_t>& row, size_t most) const;
  // Empty if the seed is in none. A row that reaches `most` dots is cut short, and not weighed.
  Row best_row(size_t seed, size_t most) const;
  double row_evidence(const std::vector<size_t>& row) const;
  bool is_in_crowd(const std::vector<size_t>& row) const;
  struct Cluster {
    Box box;
    double score = 0, contrast = 0;
  };
  Cluster cluster_round(Vec centre) const;
  // Nothing if over `most` dots lie near.
  std::optional<Cluster> cluster_at(const Dot& dot, size_t most) const;
  Defect as_line(const std::vector<size_t>& row, double evidence) const;

  const Options& options_;
  int forgotten_above_ = 0, crowded_above_ = 0;  // rows
  std::vector<Dot> dots_;                        // square by square, once indexed
  Box squares_;
  std::vector<uint32_t> starts_;
};

// Whether a speck or a dash is part of a line.
bool lies_on(const Defect& line, Vec at, double contrast);

// Makes `whole` cover another cluster too.
void join_clusters(Defect& whole, const Defect& other);

}  // namespace flawline::detect
