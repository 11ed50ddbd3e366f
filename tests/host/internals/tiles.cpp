// Cutting a job into tiles: grids, shares, and the job of one tile.

#include <array>
#include <map>
#include <numeric>
#include <random>

#include "base/wording.h"
#include "device/tile.h"
#include "groups.h"

namespace kr {
namespace {

// How often each (batch element, row, column) is visited.
using Visits = std::map<std::array<int64_t, 3>, int>;

Job job_of(std::initializer_list<int64_t> batch, int64_t rows, int64_t columns,
           const Pattern* pattern = nullptr) {
  Job job;
  for (const int64_t extent : batch) job.batch.push(extent);
  job.rows = rows;
  job.columns = columns;
  job.pattern = pattern;
  return job;
}

// It has gaps between blocks, and intervals that overlap.
Pattern random_pattern(std::mt19937& random, int64_t rows, int64_t columns) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  Pattern pattern;
  for (int64_t row = below(3); row < rows; row = pattern.blocks.back().rows.end + below(3)) {
    const int64_t first = std::ssize(pattern.intervals);
    for (int64_t begin = below(columns); begin < columns; begin += 1 + below(columns)) {
      pattern.intervals.push_back({begin, begin + 1 + below(columns - begin)});
    }
    const Interval block = {row, std::min(row + 1 + below(5), rows)};
    pattern.blocks.push_back({block, {first, std::ssize(pattern.intervals)}});
  }
  return pattern;
}

// Adds the pairs of `job`, which is the part `tile` of a job with at most one batch axis.
void add_visits(Visits& visits, const Job& job, const Tile& tile) {
  const Pattern dense = {{{{0, job.rows}, {0, 1}}}, {{0, job.columns}}};
  const Pattern& pattern = job.pattern != nullptr ? *job.pattern : dense;
  for (int64_t element = 0; element < job.batch.count(); ++element) {
    for (const Pattern::Block& block : pattern.blocks) {
      for (int64_t row = block.rows.begin; row < block.rows.end; ++row) {
        for (const Interval columns : pattern.columns(block)) {
          for (int64_t column = columns.begin; column < columns.end; ++column) {
            ++visits[{tile[0].begin + element, tile[kRowAxis].begin + row,
                      tile[kColumnAxis].begin + column}];
          }
        }
      }
    }
  }
}

bool covers_once(const Job& job, const std::vector<Tile>& tiles) {
  Visits expected;
  add_visits(expected, job, whole_of(job));
  Visits found;
  for (const Tile& tile : tiles) add_visits(found, Subjob(job, tile).job, tile);
  return found == expected;
}

std::vector<Tile> tiles_of(const Grid& grid, bool sample = false) {
  std::vector<Tile> tiles;
  Tile tile = grid.first();
  do {
    tiles.push_back(tile);
  } while (grid.advance(tile, sample));
  return tiles;
}

// Where each tile begins and ends along an axis.
std::string extents_of(const std::vector<Tile>& tiles, int axis) {
  std::string text;
  for (const Tile& tile : tiles) text += cat("[", tile[axis].begin, ",", tile[axis].end, ")");
  return text;
}

void a_grid_covers_every_pair_once_however_it_is_halved(void**) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const auto size = [&] { return static_cast<int64_t>(1 + random() % 17); };
    Job job = job_of({1 + trial % 3}, size(), size());
    const Pattern pattern = random_pattern(random, job.rows, job.columns);
    if (trial % 2 == 1) job.pattern = &pattern;
    Grid grid(job);
    for (int cut = 0; cut < trial % 7; ++cut) {
      grid.halve(std::array{0, kRowAxis, kColumnAxis}[random() % 3]);
    }
    assert_true(covers_once(job, tiles_of(grid)));
  }
}

void a_grid_goes_through_the_columns_first_and_ends_with_smaller_tiles(void**) {
  Grid grid(job_of({}, 5, 7));
  assert_false(grid.cuts(kRowAxis));
  grid.halve(kRowAxis);
  grid.halve(kColumnAxis);
  assert_true(grid.cuts(kRowAxis));
  assert_text(extents_of(tiles_of(grid), kRowAxis), "[0,3)[0,3)[3,5)[3,5)");
  assert_text(extents_of(tiles_of(grid), kColumnAxis), "[0,4)[4,7)[0,4)[4,7)");
}

void a_sample_of_a_grid_has_the_first_second_and_last_tiles(void**) {
  Grid grid(job_of({}, 1, 100));
  for (int cut = 0; cut < 3; ++cut) grid.halve(kColumnAxis);
  assert_text(extents_of(tiles_of(grid, true), kColumnAxis), "[0,13)[13,26)[91,100)");
}

void shares_cover_every_pair_once_and_have_whole_rows(void**) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    Job job = job_of({1 + trial % 3}, static_cast<int64_t>(1 + random() % 30), 9);
    const Pattern pattern = random_pattern(random, job.rows, job.columns);
    if (trial % 2 == 1) job.pattern = &pattern;
    const std::vector<Tile> shares = shares_of(job, 1 + trial % 5);
    assert_int_equal(shares.size(), 1 + trial % 5);
    assert_true(covers_once(job, shares));
    // Even a row without pairs has a result to write.
    int64_t rows = 0;
    for (const Tile& share : shares) {
      assert_int_equal(share[kColumnAxis].size(), job.columns);
      rows += share[0].size() * share[kRowAxis].size();
    }
    assert_int_equal(rows, job.batch[0] * job.rows);
  }
}

void shares_cut_the_axis_that_divides_best_and_the_batch_on_a_tie(void**) {
  assert_text(extents_of(shares_of(job_of({3}, 10, 4), 2), kRowAxis), "[0,5)[5,10)");
  assert_text(extents_of(shares_of(job_of({4}, 10, 4), 2), 0), "[0,2)[2,4)");
  assert_text(extents_of(shares_of(job_of({}, 2, 4), 3), kRowAxis), "[0,1)[1,2)[2,2)");
}

void shares_of_a_pattern_have_equal_work_rather_than_equal_rows(void**) {
  // Ten rows have 99 columns each and a hundred have 9, and a row counts as one more pair.
  const Pattern pattern = {{{{0, 10}, {0, 1}}, {{10, 110}, {1, 2}}}, {{0, 99}, {0, 9}}};
  const Job job = job_of({}, 110, 99, &pattern);
  assert_true(pairs_of(job) == 10 * 99 + 100 * 9);
  assert_text(extents_of(shares_of(job, 4), kRowAxis), "[0,5)[5,10)[10,60)[60,110)");
}

void a_clipped_pattern_counts_from_0_and_has_nothing_empty(void**) {
  const Pattern pattern = {{{{0, 4}, {0, 2}}, {{4, 6}, {2, 3}}, {{7, 12}, {3, 4}}},
                           {{0, 2}, {3, 8}, {0, 5}, {6, 20}}};
  const Job job = job_of({}, 12, 20, &pattern);
  Tile tile = whole_of(job);
  tile[kRowAxis] = {2, 9};
  tile[kColumnAxis] = {5, 10};
  const Subjob part(job, tile);
  std::string text;
  for (const Pattern::Block& block : part.job.pattern->blocks) {
    text += cat("rows ", block.rows.begin, "-", block.rows.end, ":");
    for (const Interval columns : part.job.pattern->columns(block)) {
      text += cat(" ", columns.begin, "-", columns.end, ";");
    }
  }
  assert_text(text, "rows 0-2: 0-3;rows 5-7: 1-5;");
}

// A job of 2 x 6 x 8 whose arrays all start at `numbers`, where each number is its own position.
struct NumberedJob {
  enum : uint8_t { kRowInput, kColumnInput, kParameter, kNearest };

  NumberedJob() {
    std::iota(numbers.begin(), numbers.end(), 0);
    auto* data = reinterpret_cast<std::byte*>(numbers.data());
    const Operand any = {.data = data, .dtype = Dtype::Int64};
    job.inputs = {any, any, any};
    job.outputs = {any};
    set(kRowInput, 3, 18, 3, 0);
    set(kColumnInput, 3, 0, 0, 5);  // It is shared by the batch, and padded.
    set(kNearest, 1, 24, 4, 1);
    job.operand(kNearest).ranks = 4;
    tile[0] = {1, 2};
    tile[kRowAxis] = {2, 4};
    tile[kColumnAxis] = {3, 8};
  }

  void set(size_t k, int32_t dim, int64_t batch_stride, int64_t row_stride, int64_t column_stride) {
    Operand& operand = job.operand(k);
    operand.dim = dim;
    operand.batch_strides[0] = batch_stride;
    operand.row_stride = row_stride;
    operand.column_stride = column_stride;
    operand.component_stride = 1;
  }

  std::array<int64_t, 64> numbers{};
  Job job = job_of({2}, 6, 8);
  Tile tile = whole_of(job);
};

std::string layout_of(const Tensor& block) {
  std::string text =
      cat(worded(to_string(block.shape)), " from ", *reinterpret_cast<int64_t*>(block.data));
  for (int axis = 0; axis < block.shape.ndim; ++axis) text += cat(" by ", block.strides[axis]);
  return text;
}

void a_block_has_only_the_axes_along_which_its_operand_varies(void**) {
  const NumberedJob whole;
  const Subjob part(whole.job, whole.tile);
  assert_text(layout_of(part.block(NumberedJob::kRowInput)), "[2, 3] from 24 by 3 by 1");
  assert_text(layout_of(part.block(NumberedJob::kColumnInput)), "[5, 3] from 15 by 5 by 1");
  assert_text(layout_of(part.block(NumberedJob::kParameter)), "[] from 0");
}

void the_block_of_a_selection_has_all_its_terms_whatever_the_columns(void**) {
  const NumberedJob whole;
  const Subjob part(whole.job, whole.tile);
  assert_text(layout_of(part.block(NumberedJob::kNearest)), "[2, 4] from 32 by 4 by 1");
}

void a_relocated_operand_is_packed_and_its_block_stays_in_place(void**) {
  const NumberedJob whole;
  Subjob part(whole.job, whole.tile);
  std::array<int64_t, 15> copy = {-1};
  auto* data = reinterpret_cast<std::byte*>(copy.data());
  assert_text(layout_of(part.relocate(NumberedJob::kColumnInput, data, 1)),
              "[5, 3] from -1 by 3 by 1");
  const Operand& moved = part.job.inputs[NumberedJob::kColumnInput];
  assert_ptr_equal(moved.data, data);
  assert_int_equal(moved.device, 1);
  assert_int_equal(moved.column_stride, 3);
  assert_int_equal(moved.row_stride, 0);
  assert_text(layout_of(part.block(NumberedJob::kColumnInput)), "[5, 3] from 15 by 5 by 1");
}

}  // namespace

int test_tiles() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(a_grid_covers_every_pair_once_however_it_is_halved),
      cmocka_unit_test(a_grid_goes_through_the_columns_first_and_ends_with_smaller_tiles),
      cmocka_unit_test(a_sample_of_a_grid_has_the_first_second_and_last_tiles),
      cmocka_unit_test(shares_cover_every_pair_once_and_have_whole_rows),
      cmocka_unit_test(shares_cut_the_axis_that_divides_best_and_the_batch_on_a_tie),
      cmocka_unit_test(shares_of_a_pattern_have_equal_work_rather_than_equal_rows),
      cmocka_unit_test(a_clipped_pattern_counts_from_0_and_has_nothing_empty),
      cmocka_unit_test(a_block_has_only_the_axes_along_which_its_operand_varies),
      cmocka_unit_test(the_block_of_a_selection_has_all_its_terms_whatever_the_columns),
      cmocka_unit_test(a_relocated_operand_is_packed_and_its_block_stays_in_place),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

}  // namespace kr
